// How a Table goes on with the rows of another.

#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/src/util/text.hpp"
#include "datasets/src/table/table.hpp"

namespace graft {

void Table::append(AddedRows* files) {
  const std::optional<std::filesystem::path> path = files == nullptr ? std::nullopt : files->take_for(path_);
  if (!path) return;
  Format format{
      .text = format_.text, .header = format_.header == kAbsent ? kAbsent : kUnknown, .inherited = format_.inherited};
  for (const std::string& name : header()) format.names.insert(lower_case(name));
  Table& added = *(added_ = std::make_unique<Table>(*path, std::move(format)));
  if (added.header_is_undecided() &&
      (added.count_names(added.sample().front().cells) > 0 || added.first_row_reads_as_header()))
    added.take_header();
  if (added.header().empty() && added.sample().empty())
    throw InputError({*path}, "the file is empty; write it again, or remove it if the table has no new rows");

  const bool go_by_order = header().empty() || added.header().empty();
  if (go_by_order && added.width() != width_ && !added.sample().empty())
    throw InputError({*path}, fmt::format("it has {} columns, and {} has {}; give it the same ones, in the same order",
                                          added.width(), path_.string(), width_));
  for (std::size_t column = 0; column < width_; ++column)
    places_in_added_.push_back(
        go_by_order || std::ranges::equal(header(), added.header()) ? column : added.find(header().subspan(column, 1)));

  std::vector<std::string> unknown;
  for (std::size_t column = 0; column < added.header().size(); ++column) {
    if (std::ranges::count(places_in_added_, column) == 0 && !added.is_index(column))
      unknown.push_back(added.header()[column]);
  }
  if (!unknown.empty())
    spdlog::warn("{}: {} does not have the columns {}, so they are not used", path->string(), path_.string(),
                 quote_some(unknown));
}

void Table::require_in_added(std::size_t column) const {
  if (!added_) return;
  const std::optional<std::size_t> place = places_in_added_[column];
  if (!place)
    throw InputError({added_->path()}, fmt::format("there is no column {}, which is read from {}; add it",
                                                   quote(header()[column]), path_.string()));
  added_->require_readable(*place);
}

bool Table::next_added() {
  if (!std::exchange(is_in_added_, true)) numbers_ = added_->numbers_;
  if (!added_->next()) {
    numbers_.finish(added_->usual_mark());
    return false;
  }
  row_.line = added_->line();
  row_.cells.resize(width_);
  for (std::size_t column = 0; const std::optional<std::size_t> place : places_in_added_)
    row_.cells[column++] = place ? added_->cell(*place) : "";
  return true;
}

}  // namespace graft
