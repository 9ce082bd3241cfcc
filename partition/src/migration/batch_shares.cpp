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

/// Whether a random `share` of all numbers has this one.
bool is_among(double share, std::uint64_t key, std::int64_t number) {
  return static_cast<double>(mix(key, number) >> 11U) < share * 0x1p53;
}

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
    const auto is_drawn = [&](std::int64_t label) { return is_among(share, key, label); };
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
      mark_hop(hop, fanout_of(batching.fanouts, hop, hops), batching.dated.share_of_edges, mix(key, vertices + hop),
               marked);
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

  void mark_hop(int hop, std::int64_t fanout, double share_there, std::uint64_t key, Marks& marked) {
    const StepWork& step = workload_->steps[hop];
    const RelationEdges& typed = demand_->typed->edges;
    StepSize& size = sizes_[hop];
    const auto add_sum = [&](std::span<const Index> sources) {
      const double there = share_there * count_of(sources);
      const NeighbourSample sample(key, fanout, static_cast<Index>(there));
      size.edges_into_targets += there;
      size.edges += there / static_cast<double>(sample.multiplicity());
      if (sample.keeps_all() && share_there == 1) return marked.add(sources);
      for (const Index source : sources) {
        if (sample.keeps(GlobalId{source}) && is_among(share_there, ~key, source)) marked.add(source);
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
  // Each moment of an update has rows of its own.
  const double moments = batching.dated.moments;
  const double labels = std::max(1.0, static_cast<double>(batching.labels_in(1)) / moments);
  const auto draws = std::clamp<std::int64_t>(static_cast<std::int64_t>(kLabelsToDraw / labels), 1, kMostBatches);
  const double share_of_subjects =
      batching.dated.labels_per_subject / (static_cast<double>(batching.batches()) * moments);
  for (std::int64_t draw = 0; draw < draws; ++draw)
    drawn.add_pass(std::min(1.0, share_of_subjects), batching, mix(0, draw));

  const double batches = static_cast<double>(draws) / moments;
  const auto share = [&](double marked, double planned) {
    return std::min(moments, std::max(1.0, marked / batches) / std::max(1.0, planned));
  };
  for (int s = 0; s < workload.depth(); ++s) {
    const StepSize& all = whole.sizes()[s];
    const StepSize& marked = drawn.sizes()[s];
    workload.steps[s].marked = {
        .inputs = share(marked.inputs, all.inputs),
        .targets = share(marked.targets, all.targets),
        .edges_into_targets = share(marked.edges_into_targets, all.edges_into_targets),
        .edges = share(marked.edges, all.edges),
        .reads_per_input = (1 + marked.targets + marked.edges) / batches / std::max(1.0, all.inputs)};
  }
  const double first_rows = workload.steps.front().marked.inputs;
  for (StepWork& lookup : steps_of(StepKind::lookup, workload.steps))
    lookup.marked = {share(drawn.sizes().front().inputs, demand.graph->rows()), first_rows, first_rows, first_rows};
}

}  // namespace graft
