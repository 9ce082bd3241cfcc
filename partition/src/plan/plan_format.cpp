#include "partition/src/plan/plan_format.hpp"

#include <cstdint>
#include <vector>

#include <algorithm>
#include <array>

#include "core/src/util/stored.hpp"

namespace graft {
namespace {

// A change to any of these needs a new version, and a reader for the old one.

struct StoredCsr {
  std::vector<std::int64_t> offsets;
  std::vector<std::int32_t> columns;
  std::vector<float> weights;

  friend void fields(auto& archive, MaybeConst<StoredCsr> auto& self) {
    archive(self.offsets, self.columns, self.weights);
  }
  void pair_with(auto move, auto& live) {
    move(offsets, live.offsets);
    move(columns, live.columns);
    move(weights, live.weights);
  }
};

struct StoredDegrees {
  std::vector<std::int32_t> counts;
  std::vector<float> weights;

  friend void fields(auto& archive, MaybeConst<StoredDegrees> auto& self) { archive(self.counts, self.weights); }
  void pair_with(auto move, auto& live) {
    move(counts, live.counts);
    move(weights, live.weights);
  }
};

struct StoredGather {
  StoredCsr local;
  StoredCsr ghost;

  friend void fields(auto& archive, MaybeConst<StoredGather> auto& self) { archive(self.local, self.ghost); }
  void pair_with(auto move, auto& live) {
    move(local, live.local);
    move(ghost, live.ghost);
  }
};

static_assert(static_cast<int>(Packing::compressed) == 1 && static_cast<int>(Packing::zeros) == 2,
              "as they are stored");

struct StoredMessage {
  std::int32_t peer = 0;
  std::int32_t first = 0;
  std::int32_t rows = 0;
  std::uint8_t packing = 0;  // up to version 3, a flag for a slow link

  friend void fields(auto& archive, MaybeConst<StoredMessage> auto& self) {
    archive(self.peer, self.first, self.rows, self.packing);
  }
  void pair_with(auto move, auto& live) {
    move(peer, live.peer);
    move(first, live.first);
    move(rows, live.rows);
    move(packing, live.packing);
  }
};

struct StoredStage {
  std::vector<StoredMessage> sends;
  std::vector<StoredMessage> receives;

  friend void fields(auto& archive, MaybeConst<StoredStage> auto& self) { archive(self.sends, self.receives); }
  void pair_with(auto move, auto& live) {
    move(sends, live.sends);
    move(receives, live.receives);
  }
};

struct StoredExchange {
  std::vector<StoredStage> stages;
  StoredGather outgoing;
  std::vector<std::int64_t> ghosts;
  std::vector<std::int64_t> summed_for;

  friend void fields(auto& archive, MaybeConst<StoredExchange> auto& self) {
    archive(self.stages, self.outgoing, self.ghosts, self.summed_for);
  }
  void pair_with(auto move, auto& live) {
    move(stages, live.stages);
    move(outgoing, live.outgoing);
    move(ghosts, live.ghosts);
    move(summed_for, live.summed_for);
  }
};

static_assert(static_cast<int>(SelfLoops::keep) == 0 && static_cast<int>(SelfLoops::add) == 1, "as they are stored");

/// As versions 1 to 3 have it.
struct StoredHop {
  std::int32_t inputs = 0;
  std::int32_t targets = 0;
  std::uint8_t loops = 0;
  bool precomputed = false;
  StoredDegrees degrees;
  StoredExchange exchange;
  StoredGather block;

  friend void fields(auto& archive, MaybeConst<StoredHop> auto& self) {
    archive(self.inputs, self.targets, self.loops, self.precomputed, self.degrees, self.exchange, self.block);
  }
  void pair_with(auto move, auto& live) {
    move(inputs, live.inputs);
    move(targets, live.targets);
    move(loops, live.loops);
    move(precomputed, live.precomputed);
    move(degrees, live.degrees);
    move(exchange, live.exchange);
    move(block, live.block);
  }
};

static_assert(static_cast<int>(StepKind::hop) == 0 && static_cast<int>(StepKind::pairs) == 1 &&
                  static_cast<int>(StepKind::lookup) == 2,
              "as they are stored");

struct StoredStep {
  std::uint8_t kind = 0;
  StoredHop sums;
  StoredCsr bundles;
  std::vector<std::int32_t> summed_relations;
  bool splits_targets = false;

  friend void fields(auto& archive, MaybeConst<StoredStep> auto& self) {
    archive(self.kind, self.sums, self.bundles, self.summed_relations, self.splits_targets);
  }
  void pair_with(auto move, auto& live) {
    move(kind, live.kind);
    move(sums, live);
    move(bundles, live.bundles);
    move(summed_relations, live.exchange.summed_relations);
    move(splits_targets, live.splits_targets);
  }
};

template <class StepForm>
struct StoredSchedule {
  std::vector<std::int32_t> rows;
  std::vector<StepForm> steps;

  friend void fields(auto& archive, MaybeConst<StoredSchedule> auto& self) { archive(self.rows, self.steps); }
  void pair_with(auto move, auto& live) {
    move(rows, live.rows);
    move(steps, live.steps);
  }
};

struct StoredAggregation {
  std::vector<std::int64_t> sources;
  StoredDegrees source_degrees;
  StoredCsr targets;
  StoredDegrees degrees;

  friend void fields(auto& archive, MaybeConst<StoredAggregation> auto& self) {
    archive(self.sources, self.source_degrees, self.targets, self.degrees);
  }
  void pair_with(auto move, auto& live) {
    move(sources, live.sources);
    move(source_degrees, live.source_degrees);
    move(targets, live.targets);
    move(degrees, live.degrees);
  }
};

template <class StepForm>
struct StoredShard {
  std::vector<std::int64_t> vertices;
  std::vector<std::uint8_t> owned;
  std::vector<StoredSchedule<StepForm>> schedules;
  StoredAggregation precomputed;

  friend void fields(auto& archive, MaybeConst<StoredShard> auto& self) {
    archive(self.vertices, self.owned, self.schedules, self.precomputed);
  }
  void pair_with(auto move, auto& live) {
    move(vertices, live.vertices);
    move(owned, live.owned);
    move(schedules, live.schedules);
    move(precomputed, live.precomputed);
  }
};

/// From version 3 on, whose integers are stored as differences.
template <class StepForm>
struct StoredCompactShard {
  StoredShard<StepForm> rest;
  std::vector<std::int32_t> numbers;
  StoredCsr edges;
  std::vector<std::int32_t> source_numbers;
  std::uint8_t precomputed_loops = 0;

  friend void fields(auto& archive, MaybeConst<StoredCompactShard> auto& self) {
    archive(self.rest, self.numbers, self.edges, self.source_numbers, self.precomputed_loops);
  }
  void pair_with(auto move, auto& live) {
    move(rest, live.rest);
    move(numbers, live.numbers);
    move(edges, live.edges);
    move(source_numbers, live.source_numbers);
    move(precomputed_loops, live.precomputed_loops);
  }
};

struct StoredTree {
  std::vector<std::int32_t> borders;
  std::vector<std::int32_t> parents;
  std::vector<std::int32_t> sources;

  friend void fields(auto& archive, MaybeConst<StoredTree> auto& self) {
    archive(self.borders, self.parents, self.sources);
  }
  void pair_with(auto move, auto& live) {
    move(borders, live.borders);
    move(parents, live.parents);
    move(sources, live.sources);
  }
};

struct StoredCollectives {
  std::vector<std::vector<std::int32_t>> islands;
  std::vector<StoredTree> trees;
  std::vector<StoredTree> ring;
  std::int64_t chunk_bytes = 0;

  friend void fields(auto& archive, MaybeConst<StoredCollectives> auto& self) {
    archive(self.islands, self.trees, self.ring, self.chunk_bytes);
  }
  void pair_with(auto move, auto& live) {
    move(islands, live.islands);
    move(trees, live.trees);
    move(ring, live.ring);
    move(chunk_bytes, live.chunk_bytes);
  }
};

/// Up to version 3 a schedule has only hops. If a shard has more, three further schedules, one for each purpose, have
/// its lookups, three its pairs, and three its hops' bundles as their local blocks.
void join_further_schedules(Shard& shard) {
  constexpr std::size_t kPurposes = 3;
  if (shard.schedules.size() <= kPurposes) return;
  shard.schedules.resize(4 * kPurposes);
  for (std::size_t purpose = 0; purpose < kPurposes; ++purpose) {
    const auto steps_in = [&](std::size_t group) -> auto& {
      return shard.schedules[(group * kPurposes) + purpose].steps;
    };
    std::vector<Step>& steps = steps_in(0);
    for (std::size_t hop = 0; Step& holder : steps_in(3)) steps.at(hop++).bundles = std::move(holder.block.local);
    for (Step& step : steps_in(2)) steps.emplace_back(std::move(step)).kind = StepKind::pairs;
    for (Step& step : steps_in(1)) steps.emplace_back(std::move(step)).kind = StepKind::lookup;
  }
  shard.schedules.resize(kPurposes);
}

}  // namespace

std::string encode_shard(CompactShard compact) {
  return serialize(to_stored<StoredCompactShard<StoredStep>>(std::move(compact)), Integers::as_differences);
}

CompactShard decode_shard(std::string_view bytes, int version) {
  if (version >= 4)
    return from_stored<CompactShard>(deserialize<StoredCompactShard<StoredStep>>(bytes, Integers::as_differences));
  using Earlier = StoredCompactShard<StoredHop>;
  auto compact = from_stored<CompactShard>(version < 3 ? Earlier{deserialize<StoredShard<StoredHop>>(bytes)}
                                                       : deserialize<Earlier>(bytes, Integers::as_differences));
  join_further_schedules(compact.rest);
  return compact;
}

std::string encode_collectives(const CollectivePlan& plan) { return serialize(to_stored<StoredCollectives>(plan)); }

}  // namespace graft
