#include "datasets/src/readers/edges/link_columns.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/src/config/override_text.hpp"
#include "core/src/io/yaml_fields.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/readers/vertex_columns.hpp"
#include "datasets/src/table/cell_numbers.hpp"
#include "datasets/src/table/time_search.hpp"

namespace graft {
namespace {

/// 1 for a link, and 0 or -1 for none.
std::optional<bool> parse_link_label(const std::string& cell) {
  const std::string word = lower_case(cell.substr(0, 4));
  if (word == "yes" || word == "no") return word == "yes";
  const std::optional<double> number = parse_cell(cell) ? parse_cell(cell) : parse_truth(cell);
  return number == 1 || number == 0 || number == -1 ? std::optional(number == 1) : std::nullopt;
}

}  // namespace

void LinkColumns::find_named(const Table& table, const std::string& prefix, const std::string& split_name,
                             const std::string& time_name, const ReadRequest& request) {
  const auto named = [&](const std::string& name, const std::string& key) -> std::optional<std::size_t> {
    request.log->use({key});
    if (name.empty() || name == "none" || (request.required == Requires::features && !table.resolve(name))) return {};
    return table.require(name, "dataset." + key);
  };
  split = named(split_name, prefix + ".split");
  if (const auto column = named(time_name, prefix + ".time")) take_time(table, *column);
}

void LinkColumns::take_time(const Table& table, std::size_t column) {
  time.emplace(table, column, "set dataset.columns.time=none to split at random");
}

void LinkColumns::find_time(const Table& table, std::span<const std::size_t> free, const std::string& prefix,
                            const std::string& effect) {
  const std::string key = "dataset." + prefix + ".time";
  const std::optional<std::size_t> column = find_time_column(table, free, RowKind::events, key);
  if (!column) return;
  take_time(table, *column);
  found_time_ = {key, yaml_text(table.column_key(*column)), effect + table.column_text(*column)};
}

void LinkColumns::find_label(const Table& table, std::span<const std::size_t> free, const ColumnOptions& given) {
  if (given.label == std::vector<std::string>{"none"}) return;
  std::optional<std::size_t> found = given.label.size() == 1 ? table.resolve(given.label.front()) : std::nullopt;
  if (!found) found = table.find(std::vector<std::string>{"label", "edge_label"});
  const auto is_label = [](const std::string& cell) { return parse_link_label(cell).has_value(); };
  if (!found && table.header().empty() && !free.empty() && table.share_of_cells(free.front(), is_label) == 1)
    found = free.front();
  if (found && std::ranges::count(free, *found) > 0) label = found;
}

bool LinkColumns::says_no_link(const Table& table, std::size_t column) {
  if (const std::optional<bool> is_link = parse_link_label(table.cell(column))) return !*is_link;
  if (!table.header().empty())
    table.reject(column,
                 fmt::format("expected 1 for a link and 0 for none; set {} in place of dataset.task=link to "
                             "predict these labels, {} if they are relations, or {} to take each row for a link",
                             override_text("dataset.columns.label", {table.column_key(column)}),
                             override_text("dataset.columns.relation", {table.column_key(column)}),
                             override_text("dataset.columns.ignore", {table.column_key(column)})));
  label.reset();  // its first cells only looked like labels
  is_labelled_no_link_.assign(is_labelled_no_link_.size(), false);
  return false;
}

void LinkColumns::add_row(const Table& table, float weight) {
  if (time) time->add_row(table);
  const bool is_no_link = label && table.source_has(*label) && says_no_link(table, *label);
  is_labelled_no_link_.push_back(is_no_link);
  weighs_nothing_.push_back(weight == 0);
  if (!split) return;
  const std::optional<SplitBits> bits = parse_split(table.cell(*split));
  if (!bits) table.reject(*split, "expected train, val or test, or nothing for an edge that only carries messages");
  splits_.push_back(*bits);
}

void LinkColumns::finish(const Table& table, EdgeList& edges, RawLinks& links, TimeForms& forms, ReadingLog& log) {
  links.has_named_times = time && !found_time_;
  if (found_time_) links.found_times.push_back(*found_time_);
  if (time) links.times = time->finish(table, forms);
  links.splits = std::move(splits_);

  const auto is_no_link = std::make_shared<std::vector<bool>>(is_labelled_no_link_);
  const std::string name = table.path().filename();
  if (label && std::ranges::count(*is_no_link, true) > 0)
    log.choose({"dataset.columns.label", "",
                fmt::format("the rows of {} that {} marks as no link are negatives", name, table.column_text(*label))});
  if (std::ranges::count(weighs_nothing_, true) > 0)
    log.choose({"dataset.edge_weights", "", fmt::format("the rows of {} with the weight 0 are negatives", name)});
  for (std::size_t row = 0; row < is_no_link->size(); ++row)
    (*is_no_link)[row] = is_labelled_no_link_[row] || weighs_nothing_[row];
  if (std::ranges::count(*is_no_link, true) == 0) return;
  links.non_edges = filtered(edges, [is_no_link](const Edge& edge) { return (*is_no_link)[edge.row]; });
  edges = filtered(std::move(edges), [is_no_link](const Edge& edge) { return !(*is_no_link)[edge.row]; });
}

}  // namespace graft
