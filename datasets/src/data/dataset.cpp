#include "datasets/src/data/dataset.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/src/util/hash.hpp"

namespace graft {
namespace {

constexpr std::int64_t kLeastParallelEdges = 400'000;

}  // namespace

std::map<std::string, std::string> fingerprint(const Dataset& dataset) {
  const auto text = [](std::uint64_t hash) { return fmt::format("{:016x}", hash); };
  const Csr& graph = dataset.graph;
  std::vector<float> labels = dataset.labels;
  std::ranges::replace_if(labels, [](float label) { return std::isnan(label); }, NAN);  // of any sign
  return {{"edges", text(hash_of(graph.weights, hash_of(graph.columns, hash_of(graph.offsets))))},
          {"features", text(mix(dataset.info.features.hash, dataset.info.features.normalized ? 1 : 0))},
          {"labels", text(hash_of(labels, static_cast<std::uint64_t>(dataset.info.schema.task)))},
          {"normalised features", text(std::bit_cast<std::uint32_t>(dataset.info.features.shift))},
          {"splits", text(hash_of(dataset.splits))}};
}

double reciprocity(const Csr& graph, std::int64_t stride) {
  std::int64_t edges = 0;
  std::int64_t answered = 0;
#pragma omp parallel for reduction(+ : edges, answered) \
    schedule(dynamic, 1024) if (graph.entries() / stride > kLeastParallelEdges)
  for (Index target = 0; target < graph.rows(); ++target) {
    for (std::int64_t edge = (graph.offsets[target] + stride - 1) / stride * stride; edge < graph.offsets[target + 1];
         edge += stride) {
      const Index source = graph.columns[edge];
      if (source == target) continue;
      ++edges;
      answered += graph.find(source, target) >= 0 ? 1 : 0;
    }
  }
  return edges == 0 ? 1 : static_cast<double>(answered) / static_cast<double>(edges);
}

}  // namespace graft
