#include "datasets/src/readers/encoded_columns.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <map>

#include "core/src/util/text.hpp"
#include "datasets/src/readers/unused_input.hpp"

namespace graft {

EncodedColumns::EncodedColumns(const Table& table, std::span<const std::size_t> offered, bool are_chosen,
                               const EncodeOptions& options, const Encodings& trained) {
  std::map<std::size_t, Encoding> kinds;
  for (const auto& [name, kind] : options.kinds) {
    if (const auto column = table.resolve(name)) kinds[*column] = kind;
  }

  std::vector<CellStore::Column> stored;
  const bool go_by_order = table.header().empty() && offered.size() == trained.size();
  for (std::size_t at = 0; const ColumnEncoding& encoding : trained) {
    const std::string name = go_by_order ? table.column_key(offered[at++]) : encoding.column;
    if (encoding.kind == Encoding::ignore) {
      if (const auto column = table.resolve(name)) kinds[*column] = Encoding::ignore;
      continue;
    }
    columns_.push_back(table.require(name, "the weights, which were trained on it"));
    stored.push_back({encoding.column});
    kinds[columns_.back()] = Encoding::ignore;  // so that it is not reported below
  }

  std::vector<std::size_t> unknown;
  for (const std::size_t column : offered) {
    if (kinds[column] == Encoding::ignore) continue;
    if (trained.empty()) {
      columns_.push_back(column);
      stored.push_back({table.column_key(column), kinds[column], are_chosen});
    } else {
      unknown.push_back(column);
    }
  }
  report_unused_columns(table, unknown, {}, "the weights were not trained on them");

  for (const std::size_t column : columns_) table.require_readable(column);
  if (!stored.empty())
    store_ = std::make_shared<CellStore>(table.path(), std::move(stored), table.text_options(), table.usual_mark());
}

void EncodedColumns::add_row(const Table& table) {
  if (!store_) return;
  if (const Table& source = table.source(); &source != &table && store_->files().size() == 1)
    store_->begin_file(source.path(), source.usual_mark());
  for (std::size_t at = 0; at < columns_.size(); ++at) store_->add(at, table.cell(columns_[at]));
  store_->end_row(table.line());
}

std::shared_ptr<CellStore> EncodedColumns::finish() {
  if (store_) store_->close_block();
  return store_;
}

std::vector<std::string> encoded_names(const EncodeOptions& options, const Encodings& trained) {
  std::vector<std::string> names;
  names.reserve(options.kinds.size() + trained.size());
  for (const auto& [name, kind] : options.kinds) names.push_back(name);
  for (const ColumnEncoding& encoding : trained) names.push_back(encoding.column);
  return names;
}

std::shared_ptr<CellStore> cells_of_array(FeatureSource& array, std::span<const std::string> names,
                                          const EncodeOptions& options, const Encodings& trained) {
  std::vector<CellStore::Column> columns;
  std::set<std::string> present;
  for (std::int64_t column = 0; column < array.width(); ++column) {
    const bool has_name = std::ssize(names) == array.width() && !present.contains(names[column]);
    const std::string name = has_name ? names[column] : std::to_string(column + 1);
    const auto kind = options.kinds.find(name);
    const bool is_given = kind != options.kinds.end() && kind->second != Encoding::automatic;
    columns.push_back({name, is_given ? kind->second : Encoding::automatic, !is_given});
    present.insert(name);
  }
  if (!trained.empty() && !std::ranges::is_permutation(present, trained, {}, {}, &ColumnEncoding::column)) {
    throw InputError({array.name()},
                     fmt::format("its {} columns are not those that the weights encode ({}); give the data as in "
                                 "training, or import its tables with model.init_from set to these weights",
                                 array.width(), quote_some(encoded_names({}, trained))));
  }

  auto store = std::make_shared<CellStore>(array.name(), std::move(columns), TextOptions(), '.');
  array.scan([&](std::int64_t, ConstMatrix slice) {
    for (std::int64_t row = 0; row < slice.rows; ++row) {
      for (std::int64_t column = 0; column < slice.width; ++column)
        store->add(column, fmt::to_string(slice.row(row)[column]));
      store->end_row(store->rows() + 1);
    }
  });
  store->close_block();
  return store;
}

}  // namespace graft
