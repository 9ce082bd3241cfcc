#include "partition/src/cost/cost_model.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "partition/src/cost/gradient_queue.hpp"
#include "partition/src/cost/packing_choice.hpp"
#include "partition/src/cost/slow_start.hpp"

namespace graft {
namespace {

/// Autograd, the optimizer and the launch of the kernels, for each step.
constexpr Work kStepOverhead{.flops = 2e7};
/// An edge's index and scale, and the narrow row's unused share of its cache lines, in bytes of row.
constexpr double kEdgeOverheadBytes = 48;
/// For each row that it forms, an aggregation writes one to memory and misses the cache for a few that it reads. This
/// is that cost, relative to reading a row from cache.
constexpr double kRowFactor = 10;

/// An exchange loads a link both ways with several flows, whose acknowledgements then queue behind each other's data.
/// It gets this part of the rate that a single flow measures.
constexpr double kExchangeEfficiency = 0.82;

/// What packing or unpacking a byte costs, as a part of what sending it would.
constexpr double kPackingWork = 0.15;
/// The bytes of gradients as int8, with their scales.
constexpr double kInt8Share = 0.266;
/// The standard deviation of a rank's compute time around the modelled one, as a share of it.
constexpr double kComputeScatter = 0.075;

/// A GPU is not quicker to launch its kernels for being quicker to run them, and idles while an exchange stops its
/// queue.
Work step_overhead(const RankSpec& rank, bool exchanges) {
  constexpr double kLaunchSeconds = 1e-4;
  constexpr double kExchangeSeconds = 1e-3;
  if (rank.device == DeviceKind::cpu) return kStepOverhead;
  return {.flops = (kLaunchSeconds + (exchanges ? kExchangeSeconds : 0)) * rank.dense_flops};
}

Work aggregation(const PassWork& pass, double edges, double rows) {
  if (pass.row_bytes == 0) return {};
  return {.bytes = (edges * (pass.row_bytes + kEdgeOverheadBytes)) + (rows * pass.row_bytes * kRowFactor)};
}

/// Finding a batch's part of a step, and copying the features of its rows.
Work restriction(const Workload& workload, int step, const RankLoad& load) {
  constexpr double kBytesToFilter = 60;
  constexpr double kBytesToIndex = 500;  // an edge or a row that stays
  const double copied = step == 0 ? load.inputs * load.input_weight * workload.feature_bytes * kRowFactor : 0;
  return {.bytes = (load.filtered_edges * kBytesToFilter) + ((load.edges() + load.inputs) * kBytesToIndex) + copied};
}

/// What a rank does before its messages leave, while they travel, and once all have come.
struct Phases {
  Work before;
  Work during;
  Work after;
};

Phases forward_phases(const PassWork& pass, const RankLoad& load, double sent) {
  const Work interior = (load.targets - load.boundary_targets) * pass.product_of_sums;
  return {aggregation(pass, load.gathered_rows, sent),
          (load.inputs * load.input_weight * pass.per_input) +
              aggregation(pass, pass.reads_per_edge * load.local_edges, load.sums()) + interior,
          (load.targets * pass.per_target) - interior + (load.bundles * pass.per_bundle) +
              (load.edges() * pass.per_edge) +
              aggregation(pass, pass.reads_per_edge * load.ghost_edges, std::min(load.boundary_targets, load.sums()))};
}

/// About half of each product is the weight gradient or an interior row, which are done while messages travel.
Phases backward_phases(const PassWork& pass, const RankLoad& load, double sent) {
  const Work hidden = (load.targets - (load.boundary_targets / 2)) * pass.product_of_sums;
  const Work half_inputs = load.inputs * load.input_weight / 2 * pass.per_input;
  return {(load.targets * pass.per_target) - hidden + (load.bundles * pass.per_bundle) +
              (load.edges() * pass.per_edge) + aggregation(pass, pass.reads_per_edge * load.ghost_edges, sent),
          hidden + half_inputs + aggregation(pass, pass.reads_per_edge * load.local_edges, load.inputs),
          half_inputs + aggregation(pass, load.gathered_rows, std::min(load.gathered_rows, load.inputs) / 2)};
}

/// A step on edges needs all their sources before it starts, so only a product that precedes its messages hides them.
Phases on_edges(const Phases& linear, const PassWork& pass, const RankLoad& load, double ghosts) {
  const double hidden_part = pass.per_ghost.flops > 0 ? 0 : 0.5;
  const Work hidden = hidden_part * load.inputs * load.input_weight * pass.per_input;
  return {{}, hidden, linear.before + linear.during + linear.after + (ghosts * pass.per_ghost) - hidden};
}

/// The rows of a Flow in one direction, as a link sees them.
struct Transmission {
  int stage = 0;
  int from = 0;
  int to = 0;
  double bytes = 0;
};

class Simulation {
 public:
  Simulation(const Cluster& cluster, const Network& network, const CollectivePlan& collectives,
             const Workload& workload, SlowStart* slow_start)
      : cluster_(&cluster),
        network_(&network),
        collectives_(&collectives),
        workload_(&workload),
        quantizes_gradients_(workload.compression == Compression::int8 &&
                             crosses_binding_link(network, workload, collectives)),
        slow_start_(slow_start),
        works_(cluster.size()),
        clock_(cluster.size()) {
    for (const int rank : collectives.ranks()) works_[rank] = true;
    result_.work.resize(cluster.size());
    result_.compute_seconds = result_.link_seconds = clock_;
    result_.link_bytes.resize(network.links().size());
    // A pass starts at a word from rank 0.
    for (const int rank : collectives.ranks()) clock_[rank] = rank == 0 ? 0 : network.latency(0, rank);
    latest_start_ = std::ranges::max(clock_);
  }

  /// Returns when the last rank has done the part of the step that overlaps its messages.
  double run_step(const PassWork& pass, const StepLoad& load, bool backward, bool is_linear = true) {
    for (int sum = 0; sum < pass.shared_sums; ++sum) share(pass.shared_bytes / pass.shared_sums);
    std::vector<Transmission> first;
    std::vector<Transmission> merges;  // in a step on edges, the partial results travel by themselves
    std::vector<double> sent(clock_.size());
    std::vector<double> ghosts(clock_.size());
    std::vector<double> handled_bytes(clock_.size());
    for (const Flow& flow : pass.of_vertex.plain + pass.of_sum.plain > 0 ? load.flows : std::vector<Flow>()) {
      const auto [from, to] = backward ? std::pair(flow.to, flow.from) : std::pair(flow.from, flow.to);
      const double bytes = bytes_of(*network_, *workload_, pass, flow);
      const double merged =
          is_linear ? 0 : bytes_of(*network_, *workload_, pass, {0, flow.from, flow.to, 0, flow.sums});
      if (bytes > merged) first.push_back({flow.stage, from, to, bytes - merged});
      if (merged > 0) merges.push_back({flow.stage, from, to, merged});
      sent[from] += flow.vertices + flow.sums;
      ghosts[flow.to] += flow.vertices;
      const double plain_bytes = (flow.vertices * pass.of_vertex.plain) + (flow.sums * pass.of_sum.plain);
      for (const int rank : {from, to}) handled_bytes[rank] += std::lerp(bytes, plain_bytes, kPackingWork);
    }
    if (backward) std::ranges::reverse(first);

    std::vector<Phases> phases;
    for (int rank = 0; rank < cluster_->size(); ++rank) {
      const Phases linear = (backward ? backward_phases : forward_phases)(pass, load.ranks[rank], sent[rank]);
      phases.push_back(is_linear ? linear : on_edges(linear, pass, load.ranks[rank], ghosts[rank]));
      if (works_[rank]) spend(rank, step_overhead(cluster_->ranks[rank], handled_bytes[rank] > 0));
      compute(rank, phases[rank].before);
    }

    const std::vector<double> arrival = transfer(first);
    double overlap_done = 0;
    for (int rank = 0; rank < cluster_->size(); ++rank) {
      spend(rank, handled_bytes[rank] * kMessageWork);
      compute(rank, phases[rank].during);
      overlap_done = std::max(overlap_done, clock_[rank]);
      clock_[rank] = std::max(clock_[rank], arrival[rank]);
      compute(rank, phases[rank].after);
    }
    if (!merges.empty()) merge(merges, pass.rounds_of_sums);
    return is_linear ? overlap_done : std::ranges::max(clock_);
  }

  /// Reduces gradients that are complete at `ready`, behind those that were complete earlier.
  void reduce(const StepWork& step, const StepLoad& rows, double ready, double forward_seconds) {
    const auto [busy, delay] = all_reduce(step.gradient_bytes, std::max(queue_.free_at(), ready), quantizes_gradients_);
    queue_.add({.bytes = step.gradient_bytes,
                .deferrable_bytes = step.deferrable_bytes,
                .ready = ready,
                .busy_seconds = busy,
                .delay_seconds = delay,
                .forward_seconds = forward_seconds,
                .forming_seconds = forming_seconds(step, rows)});
  }

  /// A sum that starts when the last rank is ready, and that all wait for.
  void share(double bytes) {
    if (bytes == 0 || collectives_->has_one_rank()) return;
    const auto [busy, delay] = all_reduce(bytes, std::ranges::max(clock_));
    std::ranges::fill(clock_, std::ranges::max(clock_) + busy + delay);
  }

  /// How long it keeps the busiest link busy, and how much later its last bytes arrive.
  std::pair<double, double> all_reduce(double bytes, double start, bool as_int8 = false) {
    const CollectivePlan& plan = *collectives_;
    std::vector<double> load(result_.link_bytes.size());
    const auto carry = [&](int from, int to, double carried) {
      for (const auto& [link, share] : network_->path(from, to)) load[link] += share * carried;
      spend(from, 2 * carried * kMessageWork);
    };
    double delay = 0;
    if (plan.islands.size() == 1) {  // its library does best with a ring
      const std::vector<int>& ring = plan.islands.front();
      const auto count = static_cast<double>(ring.size());
      for (std::size_t i = 0; ring.size() > 1 && i < ring.size(); ++i)
        carry(ring[i], ring[(i + 1) % ring.size()], 2 * bytes * (count - 1) / count);
      delay = 2 * std::log2(count) * network_->latency(ring.front(), ring.back());
    }
    const std::vector<CollectivePlan::Tree>& trees = plan.trees_for(bytes);
    const double per_tree = bytes / static_cast<double>(trees.size());
    for (std::size_t island = 0; plan.islands.size() > 1 && island < plan.islands.size(); ++island) {
      for (const CollectivePlan::Tree& tree : trees) {
        for (const int rank : plan.islands[island]) {
          const int above = next_above(tree, static_cast<int>(island), rank);
          if (above == rank) continue;
          const bool is_border = rank == tree.borders[island];
          const double carried = is_border && as_int8 ? per_tree * kInt8Share : per_tree;
          carry(rank, above, carried);
          carry(is_border ? tree.borders[tree.sources[island]] : above, rank, carried);
        }
        const int inner =
            plan.islands[island]
                        [plan.islands[island].front() == tree.borders[island] ? plan.islands[island].size() - 1 : 0];
        delay = std::max(
            delay, round_trip(tree, static_cast<int>(island), inner, std::min<double>(per_tree, kChunkBytes) / 2));
      }
    }
    if (plan.islands.size() > 1 && plan.goes_direct(bytes)) delay /= 2;
    double busiest = 0;
    for (std::size_t link = 0; link < load.size(); ++link) {
      result_.link_bytes[link] += load[link];
      busiest =
          std::max(busiest, (load[link] / network_->links()[link].bytes_per_second) + ramp(link, load[link], start));
    }
    return {busiest, delay};
  }

  void restrict_step(int step, const StepLoad& load) {
    for (const int rank : collectives_->ranks()) compute(rank, restriction(*workload_, step, load.ranks[rank]));
  }

  void spend_seconds(int rank, double seconds) {
    clock_[rank] += seconds;
    result_.compute_seconds[rank] += seconds;
  }

  /// The computing time of the rank that has had most to do so far.
  double compute_seconds() const { return std::ranges::max(result_.compute_seconds); }

  CostEstimate finish() {
    GradientQueue::Outcome outcome = queue_.settle(std::ranges::max(clock_));
    result_.seconds = std::max(outcome.done, std::ranges::max(clock_));

    // A rank times a pass from the word to start, which the farthest rank gets last, as it does the last sum.
    const double timed = result_.seconds - latest_start_;
    const auto ranks = static_cast<double>(collectives_->ranks().size());
    const double slowest_by_chance = 1 + (kComputeScatter * std::sqrt(2 * std::log(ranks)));
    result_.expected_seconds = std::max(timed, slowest_by_chance * compute_seconds());

    result_.deferred_bytes = std::move(outcome.deferred_bytes);
    result_.streamed_steps = std::move(outcome.streamed_steps);
    return std::move(result_);
  }

 private:
  void spend(int rank, const Work& work) { spend_seconds(rank, work.seconds_on(cluster_->ranks[rank])); }

  void compute(int rank, const Work& work) {
    result_.work[rank] += work;
    spend(rank, work);
  }

  /// All rounds but one are narrow, and take only their latency.
  void merge(const std::vector<Transmission>& flows, double rounds) {
    std::vector<double> arrival = transfer(flows);
    double latency = 0;
    for (const Transmission& flow : flows) latency = std::max(latency, network_->latency(flow.from, flow.to));
    for (const int rank : collectives_->ranks()) {
      spend(rank, rounds * step_overhead(cluster_->ranks[rank], true));
      clock_[rank] = std::max(clock_[rank], arrival[rank]) + (std::max(0.0, rounds - 1) * latency);
    }
  }

  /// A product that precedes an exchange has formed most of its weight's gradient by the time that the last rows come.
  double forming_seconds(const StepWork& step, const StepLoad& load) const {
    double longest = 0;
    for (const int rank : collectives_->ranks()) {
      const RankLoad& rows = load.ranks[rank];
      const Work work = (rows.targets * step.weight_gradients_per_target) +
                        ((load.flows.empty() ? rows.inputs : 0) * step.weight_gradients_per_input);
      longest = std::max(longest, work.seconds_on(cluster_->ranks[rank]));
    }
    return longest;
  }

  double ramp(std::size_t link, double bytes, double start) const {
    if (slow_start_ == nullptr || bytes == 0) return 0;
    return slow_start_->carry(static_cast<int>(link), network_->links()[link], bytes, start);
  }

  /// Where a rank's sum goes: to its border, to the parent's border, or at the root nowhere else.
  static int next_above(const CollectivePlan::Tree& tree, int island, int rank) {
    const bool stays = rank != tree.borders[island] || tree.parents[island] == CollectivePlan::kRoot;
    return tree.borders[stays ? island : tree.parents[island]];
  }

  double round_trip(const CollectivePlan::Tree& tree, int island, int rank, double bytes) const {
    double seconds = 0;
    for (int above = 0; (above = next_above(tree, island, rank)) != rank; rank = above) {
      seconds += (2 * network_->latency(rank, above)) + (bytes / network_->bandwidth(rank, above));
      if (above != tree.borders[island]) island = tree.parents[island];
    }
    return seconds;
  }

  /// When each rank has all its rows. Relays forward chunk by chunk, so stages add their latency and not their length.
  std::vector<double> transfer(const std::vector<Transmission>& flows) {
    // A link starts when, on average over its bytes, the senders are ready.
    std::vector<double> load(result_.link_bytes.size());
    std::vector<double> start(load.size());
    for (const Transmission& flow : flows) {
      for (const auto& [link, share] : network_->path(flow.from, flow.to)) {
        load[link] += share * flow.bytes;
        start[link] += share * flow.bytes * clock_[flow.from];
      }
    }

    for (std::size_t link = 0; slow_start_ != nullptr && link < load.size(); ++link) {
      if (load[link] > 0) start[link] += load[link] * ramp(link, load[link], start[link] / load[link]);
    }

    std::vector<double> arrival(clock_.size());
    std::vector<double> earlier_arrival = arrival;
    std::vector<double> busiest(clock_.size());
    for (int stage = -1; const Transmission& flow : flows) {
      if (std::exchange(stage, flow.stage) != flow.stage) earlier_arrival = arrival;
      const double bytes = flow.bytes;
      const Path path = network_->path(flow.from, flow.to);
      const double bandwidth = network_->bandwidth(path);
      double done = std::max(clock_[flow.from] + (bytes / bandwidth),
                             earlier_arrival[flow.from] + (std::min<double>(bytes, kChunkBytes) / bandwidth));
      for (const auto& [link, share] : path) {
        const double busy = load[link] / network_->links()[link].bytes_per_second / kExchangeEfficiency;
        done = std::max(done, (start[link] / load[link]) + busy);
        for (const int rank : {flow.from, flow.to}) busiest[rank] = std::max(busiest[rank], busy);
        result_.link_bytes[link] += share * bytes;
      }
      arrival[flow.to] = std::max(arrival[flow.to], done + network_->latency(path));
    }
    for (std::size_t rank = 0; rank < busiest.size(); ++rank) result_.link_seconds[rank] += busiest[rank];
    return arrival;
  }

  const Cluster* cluster_;
  const Network* network_;
  const CollectivePlan* collectives_;
  const Workload* workload_;
  bool quantizes_gradients_;
  SlowStart* slow_start_;  // null where connections keep their windows
  std::vector<bool> works_;
  std::vector<double> clock_;
  double latest_start_ = 0;
  GradientQueue queue_;
  CostEstimate result_;
};

/// Tries each step that has the choice by itself, with its rows on either side of the product.
std::vector<int> choose_steps_sent_first(const Simulation& fresh, const Workload& workload,
                                         const std::vector<StepLoad>& steps) {
  std::vector<int> chosen;
  for (int s = 0; s < workload.depth(); ++s) {
    const StepWork& step = workload.steps[s];
    const auto seconds = [&](const std::array<PassWork, 2>& passes) {
      Simulation simulation = fresh;
      for (const bool backward : {false, true})
        simulation.run_step(passes[backward ? 1 : 0], steps[s], backward, step.linear);
      return simulation.finish().seconds;
    };
    if (step.sent_first && !steps[s].flows.empty() &&
        seconds(*step.sent_first) < seconds({step.forward, step.backward}))
      chosen.push_back(s);
  }
  return chosen;
}

CostEstimate play(Simulation simulation, const Workload& workload, const std::vector<StepLoad>& steps,
                  std::span<const int> sent_first) {
  for (int s = 0; workload.batching.restricts() && s < count_of(steps); ++s) simulation.restrict_step(s, steps[s]);
  const auto lookups = std::views::iota(workload.depth(), static_cast<int>(steps.size()));
  for (const int s : lookups) simulation.run_step(workload.steps[s].forward, steps[s], false);
  const auto run = [&](int s, bool backward) {
    const StepWork& step = workload.steps[s];
    return simulation.run_step(passes_of(workload, s, sent_first)[backward ? 1 : 0], steps[s], backward,
                               step.linear || step.kind != StepKind::hop);
  };
  std::vector<double> before_step;
  for (int s = 0; s < workload.depth(); ++s) {
    before_step.push_back(simulation.compute_seconds());
    run(s, false);
  }
  for (int s = workload.depth() - 1; s >= 0 && workload.trains(); --s) {
    if (workload.recomputes && workload.steps[s].sum_bytes > 0)
      simulation.run_step(repeated_aggregation(workload.steps[s]), steps[s], false);
    const double ready = run(s, true);
    simulation.reduce(workload.steps[s], steps[s], ready, before_step[s]);
  }
  for (const int s : lookups) {
    if (workload.trains()) simulation.run_step(workload.steps[s].backward, steps[s], true);
  }
  return simulation.finish();
}

}  // namespace

CostEstimate estimate_cost(const Cluster& cluster, const Network& network, const Workload& workload,
                           const std::vector<StepLoad>& steps, const CollectivePlan& collectives,
                           std::span<const double> offload_seconds) {
  const std::vector<int> sent_first =
      choose_steps_sent_first({cluster, network, collectives, workload, nullptr}, workload, steps);
  const auto play_with = [&](SlowStart* slow_start) {
    Simulation simulation(cluster, network, collectives, workload, slow_start);
    for (int rank = 0; const double seconds : offload_seconds) simulation.spend_seconds(rank++, seconds);
    CostEstimate estimate = play(std::move(simulation), workload, steps, sent_first);
    estimate.steps_sent_first = sent_first;
    return estimate;
  };
  if (!cluster.restarts_slowly) return play_with(nullptr);
  // The pauses reach back into the pass before.
  SlowStart slow_start(network.links().size());
  slow_start.start_next_pass(play_with(&slow_start).seconds);
  return play_with(&slow_start);
}

double bytes_of(const Network& network, const Workload& workload, const PassWork& pass, const Flow& flow) {
  const Packing packing = packing_of(network, workload, flow.from, flow.to);
  return (flow.vertices * bytes_of(pass.of_vertex, packing, workload.compression)) +
         (flow.sums * bytes_of(pass.of_sum, packing, workload.compression));
}

std::array<PassWork, 2> passes_of(const Workload& workload, int step, std::span<const int> steps_sent_first) {
  const StepWork& work = workload.steps[step];
  if (work.sent_first && std::ranges::count(steps_sent_first, step) > 0) return *work.sent_first;
  return {work.forward, work.backward};
}

PassWork repeated_aggregation(const StepWork& step) {
  return {.row_bytes = step.sum_bytes, .of_vertex = step.forward.of_vertex, .of_sum = step.forward.of_sum};
}

Work target_work(const StepWork& step, double degree, double bundles) {
  degree *= step.marked.edges;
  bundles *= step.marked.targets;
  return (step.marked.targets * (step.forward.per_target + step.backward.per_target)) +
         (bundles * (step.forward.per_bundle + step.backward.per_bundle)) +
         (degree * (step.forward.per_edge + step.backward.per_edge)) +
         aggregation(step.forward, step.forward.reads_per_edge * degree, bundles) +
         aggregation(step.backward, step.backward.reads_per_edge * degree, 0);
}

Work input_work(const StepWork& step) {
  return step.marked.inputs * (step.forward.per_input + step.backward.per_input + aggregation(step.backward, 0, 1));
}

}  // namespace graft
