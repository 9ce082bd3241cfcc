#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/src/cluster/cluster.hpp"
#include "core/src/kernels/packing.hpp"

namespace graft {

enum class SelfLoops : std::uint8_t {
  keep,  // they are ordinary edges
  add,   // every vertex has exactly one
};

/// Which edges a step runs along. A list of steps is sorted by this, so that a model's block i is step i.
enum class StepKind : std::uint8_t {
  hop,     // the graph's
  pairs,   // a link task's, which bring each owned vertex the outputs at the other ends of its pairs
  lookup,  // from the learned rows that a rank owns, in its shard's order, to the inputs of the first hop
};

/// The steps of one kind, from a list of them.
auto steps_of(StepKind kind, auto& steps) {
  return std::ranges::equal_range(steps, kind, {}, [](const auto& step) { return step.kind; });
}

/// Each purpose needs other rows, and so has a schedule of its own.
enum Purpose : std::uint8_t { kTraining, kEvaluation, kPrediction };

/// The purposes that need a vertex's output, a bit for each.
using PurposeBits = std::uint8_t;
constexpr PurposeBits bit_of(Purpose purpose) { return static_cast<PurposeBits>(1U << purpose); }

/// What a rank keeps outside its device's memory. Each choice includes the one before it.
enum class Offload : std::uint8_t {
  none,
  constants,    // on the processor: the features and the edges, in a temporary file
  activations,  // those that wait for the backward pass: in such a file, or for a GPU in the host's memory
};

/// A streamed gradient is formed and sent in so many bands of its rows.
inline constexpr int kGradientBands = 4;

/// Work in the two units in which a rank is measured.
struct Work {
  double flops = 0;  // at the dense rate
  double bytes = 0;  // at the aggregation rate

  double seconds_on(const RankSpec& rank) const { return (flops / rank.dense_flops) + (bytes / rank.aggregate_bytes); }
  Work& operator+=(const Work& other) { return *this = *this + other; }
  friend Work operator+(const Work& a, const Work& b) { return {a.flops + b.flops, a.bytes + b.bytes}; }
  friend Work operator-(const Work& a, const Work& b) { return {a.flops - b.flops, a.bytes - b.bytes}; }
  friend Work operator*(double times, const Work& work) { return {times * work.flops, times * work.bytes}; }
};

/// The bytes that one travelling row takes, over all exchanges of a step.
struct Traffic {
  double plain = 0;
  std::array<double, names_of(Compression{}).size()> packed{};  // by Compression

  /// A row with this share of non-zeros. `is_wanted_known` says that both ends know where they are.
  static Traffic of(double width, double density = 1, bool is_wanted_known = false) {
    Traffic traffic{width * sizeof(float)};
    for (std::size_t form = 0; width > 0 && form < traffic.packed.size(); ++form)
      traffic.packed[form] = packed_bytes(width, density, is_wanted_known, static_cast<Compression>(form));
    return traffic;
  }
  /// A row that is never compressed.
  static Traffic exact(double width) {
    Traffic traffic = of(width);
    traffic.packed.fill(traffic.packed.front());
    return traffic;
  }

  double packed_as(Compression form) const { return packed[static_cast<int>(form)]; }
  Traffic times(double factor) const {
    Traffic traffic{factor * plain, packed};
    for (double& bytes : traffic.packed) bytes *= factor;
    return traffic;
  }
  Traffic& operator+=(const Traffic& other) {
    plain += other.plain;
    for (std::size_t form = 0; form < packed.size(); ++form) packed[form] += other.packed[form];
    return *this;
  }
};

/// One direction of a step.
struct PassWork {
  double row_bytes = 0;  // of a row as it is aggregated; 0 if this direction aggregates none
  Work per_input;
  Work per_target;
  Work per_edge;              // besides the aggregation
  double reads_per_edge = 1;  // of such a row
  double shared_bytes = 0;    // that all ranks add up, and wait for
  Work per_bundle;
  double shared_sums = 0;     // into which the shared bytes are divided
  Traffic of_vertex;          // a vertex's row, or its gradient
  Traffic of_sum;             // a partial result, with what it needs of its target
  double rounds_of_sums = 0;  // the exchanges that those take one after the other, in a step on edges
  Work per_ghost;             // a product that follows the exchange of a step on edges
  Work product_of_sums;       // the part of `per_target` that can run while messages travel

  /// Adds rows that are aggregated, and that travel alike as vertices and as partial sums.
  PassWork& exchange(double width) {
    row_bytes += width * sizeof(float);
    of_vertex += Traffic::of(width);
    of_sum += Traffic::of(width);
    return *this;
  }
};

/// How the updates share out the labels, and which edges they run along. Updates count from 1.
struct Batching {
  std::int64_t labels = 0;  // training vertices, or positives
  std::int64_t size = 0;    // 0: all
  std::vector<std::int64_t> fanouts;
  std::int64_t pool = 0;  // further vertices that each update needs, drawn at random
  bool hides_edges = false;
  bool has_subjects = false;        // the labels have, so that each pass is a restriction
  std::vector<std::int64_t> sizes;  // of the batches, if some but the last are smaller

  /// Averages, under dated labels.
  struct Dated {
    double moments = 1;  // in an update
    double labels_per_subject = 1;
    double share_of_edges = 1;  // that are there at a moment
  } dated;

  std::int64_t batches() const {
    if (!sizes.empty()) return std::ssize(sizes);
    return size == 0 ? 1 : std::max<std::int64_t>(1, (labels + size - 1) / size);
  }
  std::int64_t labels_in(std::int64_t update) const {
    if (!sizes.empty()) return sizes[(update - 1) % batches()];
    return batches() == 1 ? labels : std::min(size, labels - ((update - 1) % batches() * size));
  }
  /// Whether an update needs less than the plan has.
  bool restricts() const {
    return has_subjects || batches() > 1 ||
           std::ranges::any_of(fanouts, [](std::int64_t fanout) { return fanout > 0; });
  }
};

/// The parts of a planned step that one batch marks, on average.
struct MarkedShares {
  double inputs = 1;
  double targets = 1;
  double edges_into_targets = 1;
  double edges = 1;  // that stay
  /// The marked targets and edges, for each planned input.
  double reads_per_input = 1;
};

struct StepWork {
  StepKind kind = StepKind::hop;
  SelfLoops loops = SelfLoops::keep;
  bool precomputed = false;  // it aggregates only the dataset's features, which is done once, before the first pass
  bool linear = true;        // it only sums with fixed weights, and does not compute on its edges
  bool takes_sums = true;    // a target's edges may lie on several ranks

  bool by_relation = false;  // it forms a sum for each bundle of a typed graph, and not for each target
  PassWork forward;
  PassWork backward;
  double input_bytes = 0;  // held for each input row until the pass ends
  double target_bytes = 0;
  double sum_bytes = 0;          // for each target: aggregated rows that a product reads, and that can be formed again
  double saved_input_bytes = 0;  // for each input: rows of the step before, which a product or an aggregation reads
  double aggregated_input_bytes = 0;  // the part of them that backward reads only to form the sums again
  double reduced_bytes = 0;           // for each target: all that the model is given of its edges
  double edge_bytes = 0;
  double bundle_bytes = 0;
  double gradient_bytes = 0;  // of the parameters whose gradients this step completes
  /// The part of them that the next forward pass does not read before this step.
  double deferrable_bytes = 0;
  /// The parts of `backward` that form the weights' gradients.
  Work weight_gradients_per_input;
  Work weight_gradients_per_target;
  /// What takes the place of `forward` and `backward` if the rows travel before their product, and not after it. The
  /// cost model chooses. None where that would not spare a slow link.
  std::optional<std::array<PassWork, 2>> sent_first;
  MarkedShares marked;  // the planner finds them
};

/// What one pass of a model costs, step by step, as found by tracing it.
struct Workload {
  std::vector<StepWork> steps;
  double feature_bytes = 0;  // held for each row that has features
  bool has_sparse_features = false;
  /// The last step whose input rows are needed for all vertices, as a statistic over them is taken there; -1 for none.
  int complete_level = -1;
  Compression compression = Compression::none;
  std::vector<bool> binding_links;  // where that applies; empty for all, until the plan is chosen

  bool recomputes = false;      // sums are never kept
  bool prefers_blocks = false;  // as beside a training in batches
  Batching batching;

  void add(const StepWork& step) { steps.insert(steps_of(step.kind, steps).end(), step); }
  bool has(StepKind kind) const { return !steps_of(kind, steps).empty(); }
  /// The number of steps that each read the targets of the one before. The lookups come after them in the list.
  int depth() const { return static_cast<int>(steps_of(StepKind::lookup, steps).begin() - steps.begin()); }
  std::span<const StepWork> chain() const { return std::span(steps).first(depth()); }
  bool trains() const {
    return gradient_bytes() > 0 ||
           std::ranges::any_of(steps, [](const StepWork& step) { return step.backward.row_bytes > 0; });
  }
  double gradient_bytes() const {
    double bytes = 0;
    for (const StepWork& step : steps) bytes += step.gradient_bytes;
    return bytes;
  }
};

}  // namespace graft
