#include <spdlog/spdlog.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <istream>
#include <ranges>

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
  RowMatcher(Tables& tables, const DatasetOptions& options)
      : ids_(&tables.vertex_table().ids),
        options_(&options),
        nodes_(tables.origin.column_names.empty() ? "" : tables.labels.labels.origin),
        adds_(tables.vertex_table().ids.size() == 0) {}

  /// Whether the row is a vertex's.
  bool match(const std::string& id, Index row, const Location& where) {
    constexpr std::size_t kSampledIds = 1000;
    const std::optional<Index> vertex = adds_ ? ids_->add(id) : ids_->find(id);
    if (!vertex && dropped_++ == 0) first_unknown_ = {where, id};
    if (!vertex && unknown_.size() < kSampledIds) unknown_.insert(id);
    if (!vertex) return false;
    row_of_.resize(ids_->size(), kNoRow);
    if (row_of_[*vertex] != kNoRow) throw InputError(where, fmt::format("the id {} comes twice; keep one", quote(id)));
    row_of_[*vertex] = row;
    return true;
  }

  std::vector<Index> finish(const std::filesystem::path& path) {
    if (dropped_ > 0) refuse_unknown();
    row_of_.resize(ids_->size(), kNoRow);
    const auto missing = std::ranges::find(row_of_, kNoRow) - row_of_.begin();
    if (dropped_ > 0) spdlog::warn("{}: dropped the features of {} unknown vertices", path.string(), dropped_);
    if (missing == ids_->size()) return std::move(row_of_);
    throw InputError({path}, fmt::format("the vertex {} has no features here; give each vertex an entry",
                                         quote(ids_->name(static_cast<Index>(missing)))));
  }

 private:
  void refuse_unknown() const {
    const std::string column =
        nodes_.empty() ? "" : column_with_ids(nodes_, *options_, unknown_, unknown_.size() * 9 / 10);
    if (column.empty() && options_->drop_unknown) return;
    throw InputError(first_unknown_.first,
                     fmt::format("the id {} is not in the table of vertices; {}", quote(first_unknown_.second),
                                 column.empty() ? "add it, or set dataset.drop_unknown=true"
                                                : fmt::format("its column {} has these ids, so set {}", quote(column),
                                                              override_text("dataset.columns.id", {column}))));
  }

  VertexIds* ids_;
  const DatasetOptions* options_;
  std::filesystem::path nodes_;  // empty unless the vertices come from a table with a header
  bool adds_;
  std::pair<Location, std::string> first_unknown_;
  std::set<std::string> unknown_;
  std::int64_t dropped_ = 0;
  std::vector<Index> row_of_;
};

std::shared_ptr<FeatureSource> read_index_lists(const std::filesystem::path& path, const ReadRequest& request,
                                                Tables& tables) {
  using Json = nlohmann::json;
  using Event = Json::parse_event_t;
  constexpr const char* kForm = R"(expected {"id": [index, ...], ...}, with the indices of the features that are 1)";
  RowMatcher matcher(tables, request.options);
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

void read_feature_table(const std::filesystem::path& path, ReadRequest request, Tables& tables) {
  // The keys under dataset.columns describe the table of vertices, so here they count only where the names fit. The
  // labels must not come in as a feature.
  DatasetOptions& options = request.options;
  std::vector<std::string> ignore = options.columns.ignore;
  std::ranges::copy(options.columns.label, std::back_inserter(ignore));
  std::erase_if(ignore, [](const std::string& name) { return parse_integer(name).has_value(); });
  options.columns = {.id = options.columns.id, .ignore = ignore};
  options.inherited.insert("dataset.columns.id");
  options.unlabelled.clear();

  request.log->use({"columns.id", "columns.ignore"});
  request.log = std::make_shared<ReadingLog>();
  RowMatcher matcher(tables, request.options);
  const auto order_of = [&](const VertexFile& file) {
    if ((file.labels.labels.width > tables.labels.labels.width ||
         (!file.labels.splits.empty() && tables.labels.splits.empty())) &&
        request.required != Requires::features) {
      throw InputError({path},
                       fmt::format("labels and splits count only in the table of vertices; move them there, list their "
                                   "columns in dataset.columns.ignore, or make this file that table with {}",
                                   override_text("dataset.nodes", {path.string()})));
    }

    const VertexIds& ids = file.vertices.ids;
    for (Index row = 0; row < ids.size(); ++row)
      matcher.match(ids.name(row), row, {path, file.labels.labels.lines[row]});
    return matcher.finish(path);
  };
  VertexFile file = read_vertex_file(path, request, VertexFile::kFeatures, order_of);
  FeatureColumns& features = tables.vertex_table().features = std::move(file.vertices.features);
  if (features.empty() && file.text_columns.empty())
    throw InputError({path}, "it has no column of features; give it some beside the ids, or leave the file out");
  if (features.empty()) tables.origin.text_columns = std::move(file.text_columns);
  features.keys = features.names;
  std::ranges::copy(file.header, std::back_inserter(tables.origin.column_names));
}

/// By vertex: the place of its id among all, if those are whole numbers. Empty if they are not, or are in order.
std::vector<Index> places_by_id(VertexIds ids) {
  std::vector<Index> places = ids.sort_if_numbers();
  return std::ranges::is_sorted(places) ? std::vector<Index>() : places;
}

bool are_row_numbers(const VertexIds& ids) {
  const Index first = ids.find("0") ? 0 : 1;
  return std::ranges::all_of(std::views::iota(first, first + ids.size()),
                             [&](Index row) { return ids.find(std::to_string(row)).has_value(); });
}

/// An array has no ids, so its rows go by the order of the table of vertices or by that of their ids.
void match_array_rows(const std::filesystem::path& path, const ReadRequest& request, VertexTable& vertices) {
  request.log->use({"feature_order"});
  const FeatureOrder order = request.options.feature_order;
  if (order == FeatureOrder::table || vertices.features.values->rows() != vertices.ids.size()) return;
  if (order == FeatureOrder::id && !vertices.ids.counts_from_zero() && !parse_integer(vertices.ids.name(0)))
    throw InputError({path},
                     "dataset.feature_order is id, and the ids are not whole numbers; put the rows in the order of the "
                     "table of vertices");
  if (order == FeatureOrder::automatic && !are_row_numbers(vertices.ids)) return;
  std::vector<Index> places = places_by_id(vertices.ids);
  if (places.empty()) return;
  if (order == FeatureOrder::automatic)
    throw InputError({path},
                     "the table of vertices is not sorted by id, so it is not clear which vertex each row here belongs "
                     "to; set dataset.feature_order=id if the rows go by rising id, and dataset.feature_order=table if "
                     "they follow that table");
  auto rows = std::make_unique<Spool>(path.string());
  vertices.features.values->scan([&](std::int64_t, Matrix slice) { rows->append(std::as_bytes(slice.values())); });
  vertices.features.values = spooled_features(std::move(rows), vertices.features.values->width(), std::move(places));
}

}  // namespace

void read_feature_file(const std::filesystem::path& path, const ReadRequest& request, Tables& tables) {
  request.log->use({"features"});
  const std::string ending = bare_name(path).extension();
  VertexTable& vertices = tables.vertex_table();
  vertices.features = {};
  if (tables.origin.imported) tables.origin.imported->encodings.clear();
  if (ending == ".json") {
    vertices.features.values = read_index_lists(path, request, tables);
  } else if (ending == ".npy") {
    warn_of_rounding(ArrayFile(open_file(path)), {});
    vertices.features.values = array_features(ArrayFile(open_file(path)));
    if (vertices.ids.size() == 0) vertices.ids = VertexIds(static_cast<Index>(vertices.features.values->rows()));
    match_array_rows(path, request, vertices);
  } else if (!read_long_features(path, request, vertices)) {
    read_feature_table(path, request, tables);
  }
}

}  // namespace graft
