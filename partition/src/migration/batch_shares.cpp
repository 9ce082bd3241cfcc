#include "partition/src/migration/batch_shares.hpp"

#include <algorithm>
#include <numeric>

#include "core/src/graph/marks.hpp"
#include "core/src/graph/sampling.hpp"
#include "core/src/util/permutation.hpp"

namespace graft {
namespace {

/// The sizes of one step, over all ranks and without replicas.
struct StepSize {
  double inputs = 0;
  double targets = 0;
  double edges_into_targets = 0;
  double edges = 0;
};

/// Follows passes from their outputs to the features.
class Reach {
 public:
  Reach(const DemandedGraph& demand, const Workload& workload)
      : demand_(&demand), workload_(&workload), sizes_(workload.depth()) {}

  /// The sums over the passes so far.
  const std::vector<StepSize>& sizes() const { return sizes_; }

  /// A pass with this `share` of the labels, under `batching`.
  void add_pass(double share, const Batching& batching, std::uint64_t key) {
    const Index vertices = demand_->graph->rows();
    const auto is_drawn = [&](std::int64_t label) {
      return static_cast<double>(mix(key, label) >> 11U) < share * 0x1p53;
    };
    const int hops = static_cast<int>(steps_of(StepKind::hop, workload_->steps).size());
    Marks marked(vertices);
    if (hops < workload_->depth()) {
      mark_pairs(is_drawn, share < 1 ? batching.pool : vertices, key, marked);
    } else {
      for (Index vertex = 0; vertex < vertices; ++vertex) {
        if (demand_->wanted[vertex] && is_drawn(vertex)) marked.add(vertex);
      }
    }

    for (int hop = hops - 1; hop >= 0; --hop) {
      for (Index vertex = 0; share == 1 && hop < workload_->complete_level && vertex < vertices; ++vertex)
        marked.add(vertex);
      mark_hop(hop, fanout_of(batching.fanouts, hop, hops), mix(key, vertices + hop), marked);
    }
  }

 private:
  void mark_pairs(const auto& is_drawn, std::int64_t pool, std::uint64_t key, Marks& marked) {
    const Csr& pairs = *demand_->pairs;
    StepSize& size = sizes_.back();
    for (Index home = 0; home < pairs.rows(); ++home) {
      for (std::int64_t pair = pairs.offsets[home]; pair < pairs.offsets[home + 1]; ++pair) {
        if (!is_drawn(pair)) continue;
        marked.add(std::array{home, pairs.columns[pair]});
        size.edges_into_targets = ++size.edges;
      }
    }
    const Permutation order(pairs.rows(), key);
    for (std::int64_t place = 0; place < std::min<std::int64_t>(pool, pairs.rows()); ++place)
      marked.add(static_cast<Index>(pool < pairs.rows() ? order(place) : place));
    size.targets = size.inputs += count_of(marked.rows());
  }

  void mark_hop(int hop, std::int64_t fanout, std::uint64_t key, Marks& marked) {
    const StepWork& step = workload_->steps[hop];
    const RelationEdges& typed = demand_->typed->edges;
    StepSize& size = sizes_[hop];
    const auto add_sum = [&](std::span<const Index> sources) {
      const NeighbourSample sample(key, fanout, count_of(sources));
      size.edges_into_targets += count_of(sources);
      size.edges += count_of(sources) / static_cast<double>(sample.multiplicity());
      if (sample.keeps_all()) return marked.add(sources);
      for (const Index source : sources) {
        if (sample.keeps(GlobalId{source})) marked.add(source);
      }
    };

    const std::vector<Index> targets = marked.rows();
    size.targets += count_of(targets);
    for (const Index target : std::span(targets).first(step.precomputed ? 0 : targets.size())) {
      if (!step.by_relation) add_sum((*demand_->graph)[target]);
      for (Index at = 0; step.by_relation && at < typed.relations.degree(target); ++at)
        add_sum(typed.sources[typed.first_bundle(target) + at]);
    }
    size.inputs += count_of(marked.rows());
  }

  const DemandedGraph* demand_;
  const Workload* workload_;
  std::vector<StepSize> sizes_;
};

}  // namespace

void find_marked_shares(const DemandedGraph& demand, Workload& workload) {
  constexpr std::int64_t kLabelsToDraw = 4096;
  constexpr std::int64_t kMostBatches = 16;
  const Batching& batching = workload.batching;
  for (StepWork& step : workload.steps) step.marked = {};
  if (!batching.restricts()) return;

  Reach whole(demand, workload);
  whole.add_pass(1, {}, 0);
  Reach drawn(demand, workload);
  const std::int64_t batches = std::clamp<std::int64_t>(kLabelsToDraw / batching.labels_in(1), 1, kMostBatches);
  for (std::int64_t batch = 0; batch < batches; ++batch)
    drawn.add_pass(1 / static_cast<double>(batching.batches()), batching, mix(0, batch));

  const auto share = [&](double marked, double planned) {
    return std::min(1.0, std::max(1.0, marked / static_cast<double>(batches)) / std::max(1.0, planned));
  };
  for (int s = 0; s < workload.depth(); ++s) {
    const StepSize& all = whole.sizes()[s];
    const StepSize& marked = drawn.sizes()[s];
    workload.steps[s].marked = {.inputs = share(marked.inputs, all.inputs),
                                .targets = share(marked.targets, all.targets),
                                .edges_into_targets = share(marked.edges_into_targets, all.edges_into_targets),
                                .edges = share(marked.edges, all.edges),
                                .reads_per_input = (1 + marked.targets + marked.edges) / static_cast<double>(batches) /
                                                   std::max(1.0, all.inputs)};
  }
  const double first_rows = workload.steps.front().marked.inputs;
  for (StepWork& lookup : steps_of(StepKind::lookup, workload.steps))
    lookup.marked = {share(drawn.sizes().front().inputs, demand.graph->rows()), first_rows, first_rows, first_rows};
}

}  // namespace graft
