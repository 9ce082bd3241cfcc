#include "datasets/src/encode/label_copies.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/src/config/override_text.hpp"
#include "core/src/util/hash.hpp"
#include "core/src/util/text.hpp"
#include "datasets/src/encode/column_kinds.hpp"
#include "datasets/src/table/cell_numbers.hpp"

namespace graft {
namespace {

constexpr Index kNoVertex = -1;
/// Fewer rows may agree by chance, or be a toy example.
constexpr std::size_t kLeastRows = 20;

struct LabelledCell {
  std::string cell;
  Index vertex = 0;
};

bool correlate(const std::vector<std::pair<double, double>>& points) {
  constexpr double kAlike = 0.9999;
  double x_mean = 0;
  double y_mean = 0;
  for (const auto& [x, y] : points) {
    x_mean += x / static_cast<double>(points.size());
    y_mean += y / static_cast<double>(points.size());
  }
  double xx = 0;
  double xy = 0;
  double yy = 0;
  for (const auto& [x, y] : points) {
    xx += (x - x_mean) * (x - x_mean);
    xy += (x - x_mean) * (y - y_mean);
    yy += (y - y_mean) * (y - y_mean);
  }
  return std::abs(xy) > kAlike * std::sqrt(xx * yy);
}

/// In any unit, or as a logarithm either way.
bool copies_target(std::span<const LabelledCell> cells, const auto& label_of) {
  std::array<std::vector<std::pair<double, double>>, 3> forms;
  for (const auto& [cell, vertex] : cells) {
    const std::optional<double> value = parse_quantity(cell);
    const double label = label_of(vertex);
    if (!value) return false;
    if (std::isnan(label)) continue;
    forms[0].emplace_back(*value, label);
    forms[1].emplace_back(*value, signed_log(label));
    forms[2].emplace_back(signed_log(*value), label);
  }
  return forms[0].size() >= kLeastRows && std::ranges::any_of(forms, correlate);
}

/// Whether each class has a value of its own, but for a few slips.
bool copies_classes(std::span<const LabelledCell> cells, const auto& label_of) {
  constexpr double kNearlyAll = 0.99;
  constexpr double kMostOfClass = 0.9;
  constexpr double kLeastOfClass = 3;  // one vertex may be the only one with a value by chance
  std::map<float, std::map<std::string_view, double>> counts;
  std::map<std::string_view, double> of_value;
  for (const auto& [cell, vertex] : cells) {
    if (std::isnan(label_of(vertex))) continue;
    ++counts[label_of(vertex)][cell];
    ++of_value[cell];
  }
  std::set<std::string_view> values;
  double rows = 0;
  double agreeing = 0;
  for (const auto& [label, of_class] : counts) {
    const auto& [value, count] =
        *std::ranges::max_element(of_class, {}, [](const auto& entry) { return entry.second; });
    const double size = std::accumulate(of_class.begin(), of_class.end(), 0.0,
                                        [](double sum, const auto& entry) { return sum + entry.second; });
    if (size < kLeastOfClass) continue;
    if (count < kMostOfClass * std::max(size, of_value[value]) || !values.insert(value).second) return false;
    rows += size;
    agreeing += count;
  }
  return values.size() >= 2 && rows >= static_cast<double>(std::max(kLeastRows, 4 * values.size())) &&
         agreeing >= kNearlyAll * rows;
}

/// A column's cells that have a value, with their vertices; none once they are too various to be the classes.
std::vector<LabelledCell> labelled_cells(CellStore& store, std::size_t column, std::span<const Index> vertex_of_row,
                                         const DataSchema& schema) {
  constexpr std::size_t kEnoughTargets = 2000;
  const bool has_classes = schema.task != LabelKind::regression;
  const std::size_t most_values = 4 * (schema.task == LabelKind::multiclass ? schema.outputs : 2);
  std::vector<LabelledCell> cells;
  std::unordered_map<std::string, std::string> spellings;
  const auto is_settled = [&] { return has_classes ? spellings.size() > most_values : cells.size() >= kEnoughTargets; };
  for (std::int64_t block = 0; block < store.blocks() && !is_settled(); ++block) {
    store.scan_block(block, column, [&](std::int64_t row, std::string_view cell) {
      if (vertex_of_row[row] == kNoVertex || is_settled() || is_gap(cell)) return;
      const auto [spelling, is_new] = spellings.try_emplace(std::string(cell));
      if (is_new) spelling->second = has_classes ? plain_spelling(usual_spelling(cell)) : cell;
      cells.push_back({spelling->second, vertex_of_row[row]});
    });
  }
  return has_classes && is_settled() ? std::vector<LabelledCell>() : cells;
}

/// Whether each cell is filled, as a date of cancelling is for those who have cancelled. None if all of the first are.
std::vector<LabelledCell> presence_of_cells(CellStore& store, std::size_t column,
                                            std::span<const Index> vertex_of_row) {
  constexpr std::size_t kEnough = 5000;
  std::vector<LabelledCell> cells;
  for (std::int64_t block = 0; block < store.blocks() && cells.size() < kEnough; ++block) {
    store.scan_block(block, column, [&](std::int64_t row, std::string_view cell) {
      if (vertex_of_row[row] != kNoVertex && cells.size() < kEnough)
        cells.push_back({is_gap(cell) ? "" : "filled", vertex_of_row[row]});
    });
  }
  return std::ranges::count(cells, "", &LabelledCell::cell) > 0 ? cells : std::vector<LabelledCell>();
}

/// As a whole, or one of its outputs or classes.
bool copies_label(std::span<const LabelledCell> cells, const Dataset& dataset) {
  constexpr std::int64_t kMostCompared = 64;
  const DataSchema& schema = dataset.info.schema;
  const bool is_one_of_classes = schema.task == LabelKind::multiclass;
  if (is_one_of_classes && copies_classes(cells, [&](Index vertex) { return dataset.labels[vertex]; })) return true;
  std::set<std::string_view> values;
  for (auto one = cells.begin(); is_one_of_classes && one != cells.end() && values.size() <= 2; ++one)
    values.insert(one->cell);
  if (values.size() > 2) return false;
  for (std::int64_t output = 0; output < std::min(schema.outputs, kMostCompared); ++output) {
    const auto label_of = [&](Index vertex) {
      return is_one_of_classes ? static_cast<float>(dataset.labels[vertex] == static_cast<float>(output))
                               : dataset.labels[(vertex * schema.outputs) + output];
    };
    if (schema.task == LabelKind::regression ? copies_target(cells, label_of) : copies_classes(cells, label_of))
      return true;
  }
  return false;
}

/// dataset.encode=auto asks for features from every column. Words of their own that go with the classes, as a sector's
/// name may go with a tariff, are then taken for such a feature.
bool is_asked_for(const std::string& column, std::span<const LabelledCell> cells, const ReadRequest& request,
                  const Dataset& dataset) {
  const EncodeOptions& encode = request.options.encode;
  if (encode.scope != EncodeScope::all || !encode.kinds.empty() || dataset.info.schema.task != LabelKind::multiclass)
    return false;
  const std::vector<std::string>& named = request.options.columns.label;
  const LabelledCell& first = cells.front();
  return !parse_quantity(first.cell) &&
         lower_case(column).find(named.empty() ? "label" : lower_case(named.front())) == std::string::npos &&
         first.cell !=
             plain_spelling(dataset.info.schema.output_name(static_cast<Index>(dataset.labels[first.vertex])));
}

void check_table(CellStore& store, std::vector<Index> vertex_of_row, const ReadRequest& request,
                 const Dataset& dataset) {
  const DataSchema& schema = dataset.info.schema;
  const bool has_classes = schema.task != LabelKind::regression;
  constexpr std::int64_t kEnoughRows = 50'000;
  const auto all = std::ranges::count_if(dataset.splits, [](SplitBits bits) { return bits != 0; });
  const std::uint64_t one_in = 1 + (all / kEnoughRows);
  for (Index& vertex : vertex_of_row) {
    if (vertex != kNoVertex && (dataset.splits[vertex] == 0 || mix(0, vertex) % one_in != 0)) vertex = kNoVertex;
  }
  const auto labelled = all / static_cast<std::int64_t>(one_in);
  for (std::size_t at = 0; at < store.columns().size(); ++at) {
    const CellStore::Column& column = store.columns()[at];
    if (column.must_stay || column.kind != Encoding::automatic) continue;
    std::vector<LabelledCell> cells = labelled_cells(store, at, vertex_of_row, schema);
    bool is_a_copy = (!has_classes || 2 * std::ssize(cells) >= labelled) && copies_label(cells, dataset);
    if (!is_a_copy && has_classes) {
      cells = presence_of_cells(store, at, vertex_of_row);
      is_a_copy = copies_label(cells, dataset);
    }
    if (!is_a_copy) continue;
    std::vector<std::string> ignored = request.options.columns.ignore;
    ignored.push_back(column.name);
    const std::string message = fmt::format(
        "the column {} is the label under another name, so a model would only copy it; leave it out with {}, or keep "
        "it with {} if it is known before the label is",
        quote(column.name), override_text("dataset.columns.ignore", ignored),
        override_text("dataset.encode." + column.name, {has_classes ? "category" : "standard"}));
    if (request.destination != ReadRequest::kDescription && !is_asked_for(column.name, cells, request, dataset))
      throw InputError({store.path()}, message);
    spdlog::warn("{}: {}", store.path().string(), message);
  }
}

/// By vertex of another type: the labelled vertex that is its only such neighbour.
std::vector<Index> only_labelled_neighbours(const JoinedTables& tables, const Dataset& dataset) {
  constexpr Index kSeveral = -2;
  std::vector<Index> neighbours(dataset.info.vertices, kNoVertex);
  const auto see = [&](Index vertex, Index other) {
    if (dataset.vertex_types[other] == tables.types.labelled)
      neighbours[vertex] = neighbours[vertex] == kNoVertex || neighbours[vertex] == other ? other : kSeveral;
  };
  tables.edges.scan([&](std::span<Edge> slice) {
    for (const Edge& edge : slice) {
      see(edge.source, edge.target);
      see(edge.target, edge.source);
    }
  });
  std::ranges::replace(neighbours, kSeveral, kNoVertex);
  return neighbours;
}

}  // namespace

void refuse_label_copies(const JoinedTables& tables, const ReadRequest& request, const Dataset& dataset) {
  if (dataset.labels.empty() || request.has_trained_schema() || request.required == Requires::features) return;
  if (std::ranges::none_of(tables.features, [](const FeatureColumns& columns) { return columns.cells != nullptr; }))
    return;
  const bool has_types = tables.has_table_for_each_type();
  std::vector<Index> labelled =
      has_types ? only_labelled_neighbours(tables, dataset) : std::vector<Index>(dataset.info.vertices);
  for (Index table = 0, first = 0; const FeatureColumns& columns : tables.features) {
    const auto count = static_cast<Index>(has_types ? dataset.info.type_sizes[table] : dataset.info.vertices);
    const std::span<Index> of_table = std::span(labelled).subspan(first, count);
    if (!has_types || table == tables.types.labelled) std::iota(of_table.begin(), of_table.end(), first);
    first += count;
    ++table;
    if (!columns.cells) continue;
    std::vector<Index> vertex_of_row(columns.cells->rows(), kNoVertex);
    for (Index vertex = 0; vertex < count; ++vertex) vertex_of_row[columns.row_of_cells(vertex)] = of_table[vertex];
    check_table(*columns.cells, std::move(vertex_of_row), request, dataset);
  }
}

}  // namespace graft
