#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "datasets/src/data/feature_sources.hpp"
#include "datasets/src/readers/generate.hpp"
#include "datasets/src/readers/joining.hpp"
#include "datasets/src/readers/load_dataset.hpp"
#include "datasets/src/readers/readers.hpp"

namespace graft {
namespace {

constexpr double kEdgesInsideCommunity = 0.8;
constexpr float kSignal = 0.15F;  // of a class's centre in each feature, against noise of 1

/// Vertex v is in community v % classes, and the low ids are the hubs.
EdgeList draw_edges(const GeneratorOptions& options, std::mt19937_64& random) {
  std::uniform_real_distribution<double> uniform;
  EdgeSpool edges("the generated edges");
  for (std::int64_t pair = 0; pair < options.vertices * options.degree / 2; ++pair) {
    const std::int64_t one = pair % options.vertices;
    const double draw = uniform(random);
    auto other = static_cast<std::int64_t>(draw * draw * draw * static_cast<double>(options.vertices));
    const std::int64_t inside = other - (other % options.classes) + (one % options.classes);
    if (uniform(random) < kEdgesInsideCommunity && inside < options.vertices) other = inside;
    edges.add({static_cast<Index>(one), static_cast<Index>(other)});
  }
  return with_reverses(edges.list());
}

Tables generate_tables(const GeneratorOptions& options) {
  std::mt19937_64 random(options.seed);
  Tables tables = Tables::plain({.format = "generated"});
  tables.vertex_table().ids = VertexIds(static_cast<Index>(options.vertices));
  tables.edge_table().edges = draw_edges(options, random);
  tables.labels.labels = {.width = 1, .are_settled = true};

  std::normal_distribution<float> normal;
  std::vector<float> centres(options.classes * options.features);
  std::ranges::generate(centres, [&] { return kSignal * normal(random); });
  auto features = std::make_unique<Spool>("the generated features");
  std::vector<float> row(options.features);
  for (std::size_t at = 0; std::cmp_less(at, options.vertices * options.features);) {
    std::ranges::generate(row, [&] { return centres[at++ % centres.size()] + normal(random); });
    features->append(std::as_bytes(std::span(row)));
  }
  tables.vertex_table().features.values = spooled_features(std::move(features), options.features);

  std::discrete_distribution<int> split{2, 1, 1};
  for (std::int64_t vertex = 0; vertex < options.vertices; ++vertex) {
    tables.labels.labels.values.push_back(static_cast<float>(vertex % options.classes));
    tables.labels.splits.push_back(bit_of(kSplits[vertex == 0 ? 0 : split(random)]));
  }
  return tables;
}

}  // namespace

Format generated_format() {
  const auto read = [](const ReadRequest& request, const DatasetFiles& /*none*/) {
    request.log->use(
        {"generate.vertices", "generate.degree", "generate.features", "generate.classes", "generate.seed"});
    return generate_tables(request.options.generate);
  };
  return {.recognizes =
              [](const DatasetOptions& options) { return options.arrays.empty() && options.generate.vertices > 0; },
          .read = read};
}

Dataset awkward_dataset() {
  constexpr Index kVertices = 300;
  constexpr Index kLinked = 285;
  constexpr Index kFeatures = 13;
  constexpr Index kClasses = 5;
  std::mt19937_64 random(1);
  const auto draw = [&](Index limit) { return static_cast<Index>(random() % limit); };
  std::normal_distribution<float> normal;
  EdgeSpool edges("the sample's edges");
  auto features = std::make_unique<Spool>("the sample's features");
  Tables tables = Tables::plain({.format = "generated"});
  tables.vertex_table().ids = VertexIds(kVertices);
  tables.labels.labels.width = 1;
  for (Index vertex = 0; vertex < kVertices; ++vertex) {
    for (int edge = 0; vertex < kLinked && edge < 4; ++edge) {
      const Index near = std::clamp(vertex + draw(25) - 12, 0, kLinked - 1);
      edges.add({draw(10) == 0 ? draw(kLinked) : near, vertex, static_cast<float>(1 + draw(8)) / 4});
    }
    if (vertex % 6 == 0) edges.add({0, draw(kLinked)});
    if (vertex % 6 == 1) edges.add({draw(kLinked), kLinked / 2});
    std::array<float, kFeatures> row{};
    std::ranges::generate(row, [&] { return normal(random); });
    features->append(std::as_bytes(std::span(row)));
    tables.labels.labels.values.push_back(static_cast<float>(vertex % kClasses));
    tables.labels.splits.push_back(bit_of(vertex < kVertices / 3 ? kTrain : kSplits[1 + (vertex % 2)]));
  }

  tables.edge_table().edges = edges.list();
  tables.vertex_table().features.values = spooled_features(std::move(features), kFeatures);
  auto of_edges = std::make_unique<Spool>("the sample's edge features");
  tables.edge_table().edges.scan([&](std::span<Edge> slice) {
    for (const Edge& edge : slice) {
      const std::array row{std::sin(static_cast<float>(edge.source)),
                           std::cos(static_cast<float>(edge.source * edge.target))};
      of_edges->append(std::as_bytes(std::span(row)));
    }
  });
  tables.edge_table().features.values = spooled_features(std::move(of_edges), 2);
  return interpret(join(std::move(tables), {}),
                   {.options = {.merge_weights = MergeWeights::max, .inherited = {"dataset.merge_weights"}},
                    .required = Requires::labels});
}

}  // namespace graft
