#include <spdlog/spdlog.h>

#include <algorithm>

#include "core/src/util/text.hpp"
#include "datasets/src/data/feature_sources.hpp"
#include "datasets/src/readers/readers.hpp"
#include "datasets/src/table/table.hpp"

namespace graft {
namespace {

struct LongEntry {
  Index vertex = 0;
  Index feature = 0;
  float value = 1;
  std::int64_t line = 0;
};

/// Numbers the features in the order of `names`, and returns those. Whole numbers are positions, and have no names.
std::vector<std::string> order_features(const VertexIds& features, const DataSchema& trained,
                                        std::vector<Index>& places) {
  std::vector<std::string> found;
  found.reserve(features.size());
  for (Index feature = 0; feature < features.size(); ++feature) found.push_back(features.name(feature));
  const auto position_of = [](const std::string& name) {
    const std::int64_t number = parse_integer(name).value_or(-1);
    return static_cast<Index>(number >= 0 && number < kMaxFeatures ? number : -1);
  };
  places.resize(found.size());
  std::ranges::transform(found, places.begin(), position_of);
  if (trained.feature_names.empty() && std::ranges::count(places, -1) == 0) return {};

  std::vector<std::string> names = trained.feature_names.empty() ? found : trained.feature_names;
  if (trained.feature_names.empty()) std::ranges::sort(names);
  VertexIds known;
  for (const std::string& name : names) known.add(name);
  std::ranges::transform(found, places.begin(), [&](const std::string& name) { return known.find(name).value_or(-1); });
  return names;
}

}  // namespace

bool read_long_features(const std::filesystem::path& path, const ReadRequest& request, VertexTable& vertices) {
  const std::vector<std::string> feature_words{"feature_id", "feature_index", "feature_name",
                                               "feature",    "attribute",     "variable"};
  const std::vector<std::string> value_words{"value", "count", "weight"};
  std::vector<std::string> header{"id", "node_id"};
  for (const auto* words : {&feature_words, &value_words}) std::ranges::copy(*words, std::back_inserter(header));
  Table table(path, Table::format_for(Headers::nodes, request.options, header));
  const auto feature = table.find(table.width() == 2 ? std::span(feature_words).first(3) : feature_words);
  const auto value = table.find(value_words);
  if (!feature || table.width() != (value ? 3 : 2)) return false;
  const std::size_t id = (value ? 3 - *value : 1) - *feature;

  table.append(request.added.get());
  const bool adds_vertices = vertices.ids.size() == 0;
  VertexIds features;
  std::vector<LongEntry> entries;
  std::int64_t dropped = 0;
  while (table.next()) {
    const std::optional<Index> vertex =
        adds_vertices ? vertices.ids.add(table.id(id)) : vertices.ids.find(table.id(id));
    if (!vertex && !request.options.drop_unknown)
      table.reject(id, "expected the id of a vertex; add it, or set dataset.drop_unknown=true");
    dropped += vertex ? 0 : 1;
    if (vertex)
      entries.push_back({*vertex, features.add(table.id(*feature)),
                         value ? table.number(*value, "correct it, or remove the row") : 1, table.line()});
  }
  if (dropped > 0) spdlog::warn("{}: dropped {} rows of unknown vertices", path.string(), dropped);

  std::vector<Index> places;
  vertices.features.names = order_features(features, request.trained, places);
  for (LongEntry& entry : entries) entry.feature = places[entry.feature];
  if (std::erase_if(entries, [](const LongEntry& entry) { return entry.feature < 0; }) > 0)
    spdlog::warn("{}: {} features are not used, since the weights were not trained on them", path.string(),
                 std::ranges::count(places, -1));
  std::ranges::stable_sort(entries, {}, [](const LongEntry& entry) { return std::pair(entry.vertex, entry.feature); });

  Csr rows;
  std::int64_t width = std::max(request.trained.features, std::ssize(vertices.features.names));
  for (const LongEntry& entry : entries) {
    while (rows.rows() < entry.vertex) rows.end_row();
    if (rows.entries() > rows.offsets.back() && rows.columns.back() == entry.feature)
      throw InputError({path, entry.line}, "an earlier row has the same vertex and feature; keep one");
    rows.columns.push_back(entry.feature);
    rows.weights.push_back(entry.value);
    width = std::max<std::int64_t>(width, entry.feature + 1);
  }
  while (rows.rows() < vertices.ids.size()) rows.end_row();
  vertices.features.values = sparse_features(path.string(), std::move(rows), width);
  return true;
}

}  // namespace graft
