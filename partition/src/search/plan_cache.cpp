#include "partition/src/search/plan_cache.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/src/cluster/host.hpp"
#include "core/src/io/cache_folder.hpp"
#include "core/src/io/files.hpp"
#include "core/src/util/archive.hpp"
#include "core/src/util/hash.hpp"
#include "partition/src/plan/plan_files.hpp"

namespace graft {
namespace {

namespace fs = std::filesystem;

/// Smaller graphs are planned in about a second.
constexpr std::int64_t kLeastCachedEdges = 100'000;

/// A hash of values. Each struct is taken apart by position, so that a new member cannot be forgotten.
class Key {
 public:
  Key& operator()(const auto&... values) {
    (add(values), ...);
    return *this;
  }
  std::string text() const { return fmt::format("{:016x}", hash_); }

 private:
  void add(const Scalar auto& value) { hash_ = hash_of(std::span(&value, 1), hash_); }
  void add(const std::ranges::contiguous_range auto& values) {
    add(values.size());
    if constexpr (Scalar<std::ranges::range_value_t<decltype(values)>>) {
      hash_ = hash_of(values, hash_);
    } else {
      for (const auto& value : values) add(value);
    }
  }

  void add(const Csr& graph) { (*this)(graph.offsets, graph.columns); }  // no plan depends on the weights
  void add(const Work& work) { (*this)(work.flops, work.bytes); }
  void add(const Traffic& traffic) { (*this)(traffic.plain, traffic.packed); }
  void add(const PassWork& pass) {
    const auto& [row, input, target, edge, reads, shared, bundle, sums, of_vertex, of_sum, rounds, ghost, product] =
        pass;
    (*this)(row, input, target, edge, reads, shared, bundle, sums, of_vertex, of_sum, rounds, ghost, product);
  }

  void add(const StepWork& step) {
    const auto& [kind, loops, precomputed, linear, takes_sums, by_relation, forward, backward, input, target, sum,
                 saved, aggregated, reduced, edge, bundle, gradient, deferrable, of_inputs, of_targets, sent_first,
                 marked] = step;
    (*this)(kind, loops, precomputed, linear, takes_sums, by_relation, forward, backward, input, target, sum, saved,
            aggregated, reduced, edge, bundle, gradient, deferrable, of_inputs, of_targets);
    if (sent_first) add(*sent_first);
  }

  void add(const Workload& workload) {
    const auto& [steps, features, sparse, complete, compression, binding_links, recomputes, blocks, batching] =
        workload;
    const auto& [labels, size, fanouts, pool, hides, subjects, sizes, dated] = batching;
    (*this)(steps, features, sparse, complete, compression, recomputes, blocks, labels, size, fanouts, pool, hides,
            subjects, sizes, dated.moments, dated.labels_per_subject, dated.share_of_edges);
  }

  void add(const PlanOptions& options) {
    const auto& [path, parts, mapping, replicate, relay, sums, prune, drop, adapt, coarsen, recompute, offload, cache,
                 defers, team, work_factor] = options;
    (*this)(mapping, replicate, relay, sums, prune, drop, coarsen, recompute, offload, defers, team);
  }

  /// Without its cluster.
  void add(const PlanRequest& request) {
    const auto& [graph, needed_for, cluster, workloads, options, purposes, owners, reach, pairs, relations, features,
                 release_graph, find_order] = request;
    (*this)(*graph, needed_for, cluster.size(), workloads, options, purposes, owners, reach, features);
    for (const auto& [purpose, read] : pairs) (*this)(purpose, read);
    if (relations != nullptr) (*this)(relations->count, relations->relations, relations->sources);
  }

  std::uint64_t hash_ = hash_of(std::string_view(GRAFT_VERSION));
};

std::vector<Index> recall_or_find_order(const CacheFolder& cache, const Csr& graph) {
  const std::string name = "order-" + Key()(graph).text();
  std::vector<Index> order;
  const bool is_known = cache.read(name, [&](const fs::path& entry) {
    const std::string bytes = read_file(entry / "order.bin");
    if (read_file(entry / "checksum") == Key()(bytes).text()) order = deserialize<std::vector<Index>>(bytes);
    return count_of(order) == graph.rows();
  });
  if (is_known) return order;

  order = locality_order(graph);
  cache.write(name, [&](const fs::path& entry) {
    const std::string bytes = serialize(order);
    write_file(entry / "order.bin", bytes);
    write_file(entry / "checksum", Key()(bytes).text());
  });
  return order;
}

/// Whether two measurements may well be of the same cluster, and the plan for one does for the other.
bool suits_like_cluster(const PlanSummary& plan, const Cluster& now) {
  constexpr double kNoise = 1.2;
  constexpr double kNoiseSeconds = 1e-3;
  constexpr double kAmpleMemory = 1.5;
  const auto are_alike = [](double a, double b) { return a <= kNoise * b && b <= kNoise * a; };
  const Cluster then = parse_cluster(plan.cluster, "the cluster of a cached plan");
  const Network before(then);
  const Network after(now);
  const bool is_roomy = !plan.recomputes && std::ranges::none_of(plan.ranks, &RankSummary::is_short_of_memory);
  for (int rank = 0; rank < now.size(); ++rank) {
    const RankSpec& was = then.ranks[rank];
    const RankSpec& is = now.ranks[rank];
    const double peak = plan.ranks[rank].predicted_peak_mib * kMebibyte;
    const bool fits = (is_roomy && kAmpleMemory * peak <= is.memory_bytes) ||
                      (peak <= is.memory_bytes && are_alike(was.memory_bytes, is.memory_bytes));
    if (!fits || was.host != is.host || was.device != is.device || !are_alike(was.dense_flops, is.dense_flops) ||
        !are_alike(was.aggregate_bytes, is.aggregate_bytes))
      return false;
    for (int to = 0; to < rank; ++to) {
      if (!are_alike(before.bandwidth(rank, to), after.bandwidth(rank, to)) ||
          !are_alike(before.bandwidth(to, rank), after.bandwidth(to, rank)) ||
          !are_alike(before.latency(rank, to) + kNoiseSeconds, after.latency(rank, to) + kNoiseSeconds))
        return false;
    }
  }
  return true;
}

}  // namespace

Plan make_or_recall_plan(PlanRequest request, CachedPlan acceptable) {
  const Toggle wish = request.options.cache;
  if (wish == Toggle::off || (wish == Toggle::automatic && request.graph->entries() < kLeastCachedEdges))
    return make_plan(request);
  const CacheFolder cache;
  request.find_order = [&](const Csr& graph) { return recall_or_find_order(cache, graph); };
  if (acceptable == CachedPlan::none || request.cluster.fabric) return make_plan(request);

  const std::string job = "plan-" + Key()(request).text();
  const std::string own_name = job + "-" + Key()(to_yaml(request.cluster)).text();
  const PlanIdentity identity{{kRanksKey, fmt::to_string(request.cluster.size())}, {"request", job}};
  Plan plan;
  for (const std::string& name :
       cache.names_starting_with(acceptable == CachedPlan::of_like_cluster ? job : own_name)) {
    const auto take = [&](const fs::path& entry) {
      if (name != own_name && !suits_like_cluster(read_plan(entry, identity).summary, request.cluster)) return false;
      plan = read_plan(entry, identity, ShardReading::at_once);  // the entry may be deleted at any time
      return plan.is_from_cache = true;
    };
    if (cache.read(name, take)) return plan;
  }

  plan = make_plan(request);
  cache.write(own_name, [&](const fs::path& entry) { write_plan(entry, plan, identity); });
  return plan;
}

}  // namespace graft
