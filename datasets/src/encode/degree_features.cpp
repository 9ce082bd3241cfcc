#include "datasets/src/encode/degree_features.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "datasets/src/data/feature_sources.hpp"

namespace graft {
namespace {

Csr undated_edges(const EdgeHistory& history) {
  Csr graph;
  for (Index target = 0; target < history.relations.rows(); ++target) {
    for (Index bundle = history.first_bundle(target); bundle < history.first_bundle(target + 1); ++bundle)
      std::ranges::copy(
          history.sources[bundle].first(history.end_at(bundle, kUndated) - history.sources.offsets[bundle]),
          std::back_inserter(graph.columns));
    graph.end_row();
  }
  return graph;
}

}  // namespace

void use_degrees_as_features(Dataset& dataset, const DatasetOptions& options) {
  constexpr int kRanges = 14;
  std::vector<std::string> names{"log in-degree", "log out-degree"};
  for (unsigned range = 0; range < kRanges; ++range)
    names.push_back(fmt::format("in-degree from {}", (1U << range) / 2));

  const Csr undated = dataset.info.schema.times.is_dated ? undated_edges(dataset.history) : Csr();
  const Csr& graph = dataset.info.schema.times.is_dated ? undated : dataset.graph;
  std::vector<Index> out(graph.rows());
  for (const Index source : graph.columns) ++out[source];
  auto rows = std::make_unique<Spool>("the degrees");
  for (Index vertex = 0; vertex < graph.rows(); ++vertex) {
    std::array<float, 2 + kRanges> row{std::log1p(static_cast<float>(graph.degree(vertex))),
                                       std::log1p(static_cast<float>(out[vertex]))};
    row.at(2 + std::min<int>(kRanges - 1, std::bit_width(static_cast<unsigned>(graph.degree(vertex))))) = 1;
    rows->append(std::as_bytes(std::span(row)));
  }

  dataset.features = spooled_features(std::move(rows), std::ssize(names));
  dataset.info.features = survey_features(*dataset.features, options.normalize_features, 0).info;
  DataSchema& schema = dataset.info.schema;
  schema.features = std::ssize(names);
  schema.feature_names = std::move(names);
  schema.features_are_degrees = true;
  dataset.choices.push_back(
      {"model.embedding", "", "the graph has no features, so the degrees are used, and no learned rows"});
}

}  // namespace graft
