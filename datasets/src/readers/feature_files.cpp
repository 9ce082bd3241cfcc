#include <spdlog/spdlog.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <istream>

#include "core/src/config/override_text.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/data/feature_sources.hpp"
#include "datasets/src/encode/feature_checks.hpp"
#include "datasets/src/readers/readers.hpp"
#include "datasets/src/table/text_file.hpp"

namespace graft {
namespace {

constexpr Index kNoRow = -1;

/// Which row of a file of features each vertex has.
class RowMatcher {
 public:
  RowMatcher(VertexIds& ids, bool drop_unknown) : ids_(&ids), adds_(ids.size() == 0), drops_(drop_unknown) {}

  /// Whether the row is a vertex's.
  bool match(const std::string& id, Index row, const Location& where) {
    const std::optional<Index> vertex = adds_ ? ids_->add(id) : ids_->find(id);
    dropped_ += vertex ? 0 : 1;
    if (!vertex && drops_) return false;
    if (!vertex)
      throw InputError(
          where, fmt::format("the id {} is not in the table of vertices; add it, or set dataset.drop_unknown=true",
                             quote(id)));
    row_of_.resize(ids_->size(), kNoRow);
    if (row_of_[*vertex] != kNoRow) throw InputError(where, fmt::format("the id {} comes twice; keep one", quote(id)));
    row_of_[*vertex] = row;
    return true;
  }

  std::vector<Index> finish(const std::filesystem::path& path) {
    row_of_.resize(ids_->size(), kNoRow);
    const auto missing = std::ranges::find(row_of_, kNoRow) - row_of_.begin();
    if (dropped_ > 0) spdlog::warn("{}: dropped the features of {} unknown vertices", path.string(), dropped_);
    if (missing == ids_->size()) return std::move(row_of_);
    throw InputError({path}, fmt::format("the vertex {} has no features here; give each vertex an entry",
                                         quote(ids_->name(static_cast<Index>(missing)))));
  }

 private:
  VertexIds* ids_;
  bool adds_;
  bool drops_;
  std::int64_t dropped_ = 0;
  std::vector<Index> row_of_;
};

std::shared_ptr<FeatureSource> read_index_lists(const std::filesystem::path& path, const ReadRequest& request,
                                                VertexIds& ids) {
  using Json = nlohmann::json;
  using Event = Json::parse_event_t;
  constexpr const char* kForm = R"(expected {"id": [index, ...], ...}, with the indices of the features that are 1)";
  RowMatcher matcher(ids, request.options.drop_unknown);
  Csr lists;
  std::string id;
  bool kept = false;
  std::int64_t width = request.trained.features;
  // Nothing is kept as JSON, so memory is that of the indices.
  const auto take = [&](int depth, Event event, const Json& value) {
    if (depth == 1 && event == Event::key) {
      id = value.get<std::string>();
      kept = matcher.match(id, lists.rows(), {path});
    } else if (depth == 2 && event == Event::value && value.is_number_unsigned() &&
               std::cmp_less(value.get<std::uint64_t>(), kMaxFeatures)) {
      if (kept) width = std::max<std::int64_t>(width, lists.columns.emplace_back(value.get<Index>()) + 1);
    } else if (depth == 1 && event == Event::array_end) {
      if (kept) lists.end_row();
    } else if (depth == 0 ? event != Event::object_start && event != Event::object_end
                          : depth != 1 || event != Event::array_start) {
      throw InputError({path}, fmt::format("{} is not a list of whole numbers below {}; {}",
                                           depth == 0 ? "the content" : "the entry " + quote(id), kMaxFeatures, kForm));
    }
    return event != Event::value && event != Event::array_end;
  };

  try {
    TextFile file(path);
    std::istream stream(&file);
    std::ignore = Json::parse(stream, take);
  } catch (const Json::exception& error) {
    throw InputError({path}, fmt::format("not valid JSON ({:.200}); {}", error.what(), kForm));
  }
  Csr rows;
  for (const Index row : matcher.finish(path)) {
    std::ranges::copy(lists[row], std::back_inserter(rows.columns));
    rows.end_row();
  }
  return sparse_features(path.string(), std::move(rows), width);
}

void read_feature_table(const std::filesystem::path& path, ReadRequest request, RawDataset& raw) {
  // The keys under dataset.columns describe the table of vertices, so here they count only where the names fit. The
  // labels must not come in as a feature.
  DatasetOptions& options = request.options;
  std::vector<std::string> ignore = options.columns.ignore;
  std::ranges::copy(options.columns.label, std::back_inserter(ignore));
  std::erase_if(ignore, [](const std::string& name) { return parse_integer(name).has_value(); });
  options.columns = {.id = options.columns.id, .ignore = ignore};
  options.inherited.insert("dataset.columns.id");
  options.unlabelled.clear();

  VertexTable table = read_vertex_table(path, request, VertexTable::kFeatures);
  if ((table.labels.width > raw.labels.width || (!table.splits.empty() && raw.splits.empty())) &&
      request.required != Requires::features) {
    spdlog::warn(
        "{}: labels and splits count only in the table of vertices; move them there, or make this file that table with "
        "{}",
        path.string(), override_text("dataset.nodes", {path.string()}));
  }

  RowMatcher matcher(raw.ids, request.options.drop_unknown);
  for (Index row = 0; row < table.ids.size(); ++row)
    matcher.match(table.ids.name(row), row, {path, table.labels.lines[row]});
  std::vector<Index> order = matcher.finish(path);
  if (table.cells) {
    raw.cells = std::move(table.cells);
    raw.rows_of_cells = std::move(order);
  } else if (table.width == 0 && !table.text_columns.empty()) {
    raw.possible_features = std::move(table.text_columns);
  } else {
    raw.features = spooled_features(std::move(table.features), table.width, std::move(order));
  }
  raw.feature_keys = raw.feature_names = std::move(table.feature_names);
  std::ranges::copy(table.header, std::back_inserter(raw.column_names));
}

bool are_shuffled_row_numbers(const VertexIds& ids) {
  for (Index row = 0; row < ids.size(); ++row) {
    if (!ids.find(std::to_string(row))) return false;
  }
  return !ids.counts_from_zero();
}

}  // namespace

void read_feature_file(const std::filesystem::path& path, const ReadRequest& request, RawDataset& raw) {
  const std::string ending = bare_name(path).extension();
  raw.feature_names.clear();
  raw.feature_keys.clear();
  raw.features_are_plain = false;
  raw.features.reset();
  if (raw.imported) raw.imported->encodings.clear();
  if (ending == ".json") {
    raw.features = read_index_lists(path, request, raw.ids);
  } else if (ending == ".npy") {
    warn_of_rounding(ArrayFile(open_file(path)), {});
    raw.features = array_features(ArrayFile(open_file(path)));
    if (raw.ids.size() == 0) raw.ids = VertexIds(static_cast<Index>(raw.features->rows()));
    if (are_shuffled_row_numbers(raw.ids))
      spdlog::warn(
          "{}: its rows are taken in the order of the table of vertices, which is not sorted by id; sort the table if "
          "row i is the vertex with id i",
          path.string());
  } else if (!read_long_features(path, request, raw)) {
    read_feature_table(path, request, raw);
  }
}

}  // namespace graft
