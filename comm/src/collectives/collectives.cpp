#include "comm/src/collectives/collectives.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "comm/src/collectives/chunk_pass.hpp"
#include "comm/src/collectives/nccl_island.hpp"
#include "comm/src/transport/control.hpp"
#include "comm/src/transport/parts.hpp"
#include "comm/src/transport/rendezvous.hpp"
#include "core/src/graph/ids.hpp"

namespace graft {
namespace {

using Passes = std::vector<std::shared_ptr<ChunkPass>>;

/// The most values in one call of a library, whose counts may be of 32 bits.
constexpr std::int64_t kMostValuesAtOnce = 1 << 26;

std::map<std::string, IslandFactory>& libraries() {
  static std::map<std::string, IslandFactory> registered = built_in_libraries();
  return registered;
}

/// It returns when all members are connected, since one that went on and closed its island would fail the others.
std::unique_ptr<Island> connect_island(const std::string& library, const std::shared_ptr<Rendezvous>& rendezvous) {
  std::unique_ptr<Island> island = libraries().at(library)(rendezvous);
  const auto key_of = [](int member) { return "graft connected " + std::to_string(member); };
  rendezvous->set(key_of(rendezvous->member()), "yes");
  for (int member = 0; member < rendezvous->members(); ++member) rendezvous->get(key_of(member));
  return island;
}

std::int64_t divide_up(std::int64_t amount, std::int64_t unit) { return (amount + unit - 1) / unit; }

/// Equally many chunks for each tree, unless the buffer is too small to be worth cutting.
std::int64_t count_chunks(const CollectivePlan& plan, std::int64_t trees, std::int64_t values) {
  constexpr std::int64_t kLeastChunkValues = 1024;
  constexpr std::int64_t kMostChunksPerTree = 64;
  if (values < trees * kLeastChunkValues) return divide_up(values, 2 * kLeastChunkValues);
  const std::int64_t per_tree = divide_up(values, trees);
  return trees * std::max(std::min(kMostChunksPerTree, divide_up(per_tree * 4, plan.chunk_bytes)),
                          divide_up(per_tree, kMostValuesAtOnce));
}

template <class T>
std::vector<std::span<T>> blocks_of(std::span<T> values, std::span<const std::int64_t> counts, int ranks) {
  if (std::ssize(counts) != ranks || std::ranges::min(counts) < 0 ||
      std::reduce(counts.begin(), counts.end()) != std::ssize(values))
    throw ContractError("a collective takes one count for each rank, and the counts add up to the buffer's size");
  std::vector<std::span<T>> blocks;
  for (const std::int64_t count : counts) {
    blocks.push_back(values.first(count));
    values = values.subspan(count);
  }
  return blocks;
}

Collectives::Pending make_pending(std::int64_t count, std::shared_ptr<const void> owner = nullptr) {
  const auto held = std::make_shared<std::pair<std::latch, std::shared_ptr<const void>>>(count, std::move(owner));
  return {held, &held->first};
}

void run_when(Transport& transport, const Collectives::Gate& gate, Transport::Callback task) {
  if (!gate) return transport.post(std::move(task));
  gate([&transport, later = std::move(task)]() mutable { transport.post(std::move(later)); });
}

void launch(Transport& transport, Passes passes, const Collectives::Gate& gate = {}) {
  for (const auto& pass : passes) pass->take_inward_turn();
  for (const auto& pass : passes) pass->take_outward_turn();
  run_when(transport, gate, [all = std::move(passes)] {
    for (const auto& pass : all) pass->start();
  });
}

}  // namespace

void register_island_library(const std::string& name, IslandFactory factory) { libraries()[name] = std::move(factory); }

bool has_island_library(const std::string& name) { return name == "mpi" || libraries().contains(name); }

CollectivePlan agree_on_collectives(Transport& transport, const std::filesystem::path& cluster_file,
                                    const std::function<Cluster()>& measure, double bytes, IslandReach reach) {
  Cluster cluster = cluster_file.empty() ? measure() : Cluster();
  CollectivePlan plan;
  agree_with_first(transport, [&] {
    if (!cluster_file.empty()) cluster = read_cluster_of(cluster_file, transport.size());
    plan = plan_collectives(cluster, Network(cluster), other_ranks({}, cluster.size()), bytes, reach);
  });
  broadcast(transport, plan);
  return plan;
}

Collectives::Collectives(Transport& transport, CollectivePlan plan, const std::string& library)
    : state_(std::make_shared<CollectivesState>(CollectivesState{&transport, std::move(plan)})) {
  state_->island = state_->plan.island_of(transport.rank());
  urgent_ = std::make_shared<CollectivesState>(CollectivesState{&transport, state_->plan.without_libraries()});
  urgent_->island = urgent_->plan.island_of(transport.rank());
  const std::string topic = transport.new_topic();
  const std::vector<int> members = state_->island < 0 ? std::vector<int>() : state_->plan.islands[state_->island];
  const std::vector<std::string> chosen = graft::all_gather(transport, library);
  agree(transport, [&] {
    if (members.size() < 2) return;
    if (!has_island_library(library))
      throw InputError("no island library is named '" + library + "'; register it first");
    if (chosen[members.front()] != library)
      throw InputError("the ranks of an island name both " + library + " and " + chosen[members.front()] +
                       "; name one");
  });

  transport.restart_tags();
  if (members.size() < 2) return;
  const auto connect = [&](const char* use) {
    return std::make_shared<IslandQueue>(
        transport, library == "mpi"
                       ? transport.make_island(members)
                       : connect_island(library, meet(transport, topic + use, members, kDefaultTimeoutSeconds)));
  };
  state_->inward = connect(" inward");
  const bool pipelines = state_->plan.islands.size() > 1 && state_->inward->island().runs_beside_another();
  state_->outward = pipelines ? connect(" outward") : state_->inward;
}

/// A library may be called from the progress thread alone, so that is where it ends too.
Collectives::~Collectives() {
  Transport& transport = *state_->transport;
  if (state_->inward) on_progress_thread(transport, [this] { state_.reset(); });
}

/// Tags go round, so a collective that is half a round old has to end first.
int Collectives::reserve_tags(std::int64_t count, const Pending& done) {
  for (recent_tags_ += count; recent_tags_ > Transport::kLastTag / 2 && !recent_.empty(); recent_.pop_front()) {
    if (const Pending oldest = recent_.front().second.lock()) oldest->wait();
    recent_tags_ -= recent_.front().first;
  }
  recent_.emplace_back(count, done);
  return state_->transport->reserve_tags(narrow<int>(count));
}

const CollectivePlan& Collectives::plan() const { return state_->plan; }

bool Collectives::takes_device_memory() const {
  return plan().islands.size() == 1 && state_->inward && state_->inward->island().takes_device_memory();
}

struct Collectives::Sum {
  std::span<float> values;
  std::shared_ptr<const void> owner;
  Gate gate;
  std::span<float> residuals;
  bool is_paced = false;
};

Collectives::Pending Collectives::all_reduce(std::span<float> values, std::shared_ptr<const void> owner,
                                             const Gate& gate) {
  Transport& transport = *state_->transport;
  if (plan().islands.size() == 1 && state_->inward) {
    const std::int64_t calls = divide_up(std::ssize(values), kMostValuesAtOnce);
    Pending done = make_pending(calls, std::move(owner));
    for (std::int64_t call = 0; call < calls; ++call) {
      const auto sum = [part = part_of(values, call, calls)](Island& island, Island::Done summed) {
        island.all_reduce(part, std::move(summed));
      };
      run_when(transport, gate, [queue = state_->inward, turn = state_->inward->take_turn(), sum, done] {
        queue->fill(turn, sum, [done] { done->count_down(); });
      });
    }
    return done;
  }

  return sum_over_trees(state_, {values, std::move(owner), gate});
}

Collectives::Pending Collectives::all_reduce_urgently(std::span<float> values, std::shared_ptr<const void> owner,
                                                      const Gate& gate) {
  const auto bytes = static_cast<double>(values.size_bytes());
  const bool needs_no_library = bytes <= kChunkBytes && (plan().islands.size() > 1 || urgent_->plan.goes_direct(bytes));
  if (takes_device_memory() || !needs_no_library) return all_reduce(values, std::move(owner), gate);
  return sum_over_trees(urgent_, {values, std::move(owner), gate});
}

Collectives::Pending Collectives::all_reduce_gradients(std::span<float> values, std::span<float> residuals,
                                                       std::shared_ptr<const void> owner, const Gate& gate) {
  if (plan().islands.size() == 1) return all_reduce(values, std::move(owner), gate);
  // With one queue for both directions, a chunk's total waits for the sums of all later chunks.
  const bool may_pace = !state_->inward || state_->inward != state_->outward;
  return sum_over_trees(state_, {values, std::move(owner), gate, residuals, may_pace && plan().window_bytes > 0});
}

Collectives::Pending Collectives::sum_over_trees(const std::shared_ptr<CollectivesState>& where, Sum sum) {
  const auto bytes = static_cast<double>(sum.values.size_bytes());
  const ChunkPass::Route route{.direct = where->plan.goes_direct(bytes), .is_paced = sum.is_paced};
  const auto& trees = where->plan.trees_for(bytes);
  const std::int64_t chunks = count_chunks(where->plan, std::ssize(trees), std::ssize(sum.values));
  Pending done = make_pending(chunks, std::move(sum.owner));
  const int first_tag = reserve_tags(chunks, done);
  Passes passes(chunks);
  for (int chunk = 0; chunk < chunks; ++chunk) {
    passes[chunk] =
        std::make_shared<ChunkPass>(where, trees[chunk % trees.size()], route, first_tag + chunk,
                                    part_of(sum.values, chunk, chunks), done, part_of(sum.residuals, chunk, chunks));
  }
  launch(*where->transport, std::move(passes), sum.gate);
  return done;
}

/// The blocks take turns, chunk by chunk, so that all links start at once.
Collectives::Pending Collectives::pass_blocks(std::span<float> values, std::span<const std::int64_t> counts,
                                              bool sums) {
  constexpr std::int64_t kMostChunks = 4096;  // each takes a tag
  Transport& transport = *state_->transport;
  const std::vector<std::span<float>> blocks = blocks_of(values, counts, transport.size());
  const auto& trees = plan().trees_for(static_cast<double>(values.size_bytes()));
  std::vector<std::int64_t> chunks(counts.size());
  std::ranges::transform(counts, chunks.begin(), [&](std::int64_t count) {
    const std::int64_t share = divide_up(kMostChunks * count, std::max<std::int64_t>(1, std::ssize(values)));
    return std::min(count_chunks(plan(), std::ssize(trees), count), share);
  });

  const std::int64_t total = std::reduce(chunks.begin(), chunks.end());
  Pending done = make_pending(total);
  int tag = reserve_tags(total, done);
  Passes passes;
  for (std::int64_t chunk = 0; std::ssize(passes) < total; ++chunk) {
    for (int rank = 0; rank < transport.size(); ++rank) {
      if (chunk >= chunks[rank]) continue;
      if (!plan().includes(rank)) throw ContractError("a rank that takes no part in a collective has a count");
      const auto tree = trees[chunk % trees.size()].rooted_at(plan().island_of(rank), rank);
      passes.push_back(std::make_shared<ChunkPass>(state_, tree, ChunkPass::Route{sums, !sums}, tag++,
                                                   part_of(blocks[rank], chunk, chunks[rank]), done));
    }
  }
  launch(transport, std::move(passes));
  return done;
}

Collectives::Pending Collectives::reduce_scatter(std::span<float> values, std::span<const std::int64_t> counts) {
  return pass_blocks(values, counts, true);
}

Collectives::Pending Collectives::all_gather(std::span<float> values, std::span<const std::int64_t> counts) {
  return pass_blocks(values, counts, false);
}

Collectives::Pending Collectives::broadcast(std::span<float> values, int root) {
  if (!plan().includes(root)) throw ContractError("the root of a broadcast takes no part in it");
  std::vector<std::int64_t> counts(state_->transport->size());
  counts[root] = std::ssize(values);
  return all_gather(values, counts);
}

/// No two ranks want the same values, so each is its own border, and nothing is relayed.
Collectives::Pending Collectives::all_to_all(std::span<const float> out, std::span<const std::int64_t> out_counts,
                                             std::span<float> in, std::span<const std::int64_t> in_counts) {
  Transport& transport = *state_->transport;
  const auto outgoing = blocks_of(out, out_counts, transport.size());
  const auto incoming = blocks_of(in, in_counts, transport.size());
  const int rank = transport.rank();
  if (outgoing[rank].size() != incoming[rank].size()) throw ContractError("a rank's two counts for itself differ");
  std::ranges::copy(outgoing[rank], incoming[rank].begin());

  Pending done = make_pending(1);
  // It opens the latch when the last callback has let go of it.
  const std::shared_ptr<void> under_way(nullptr, [done](void*) { done->count_down(); });
  const Transport::Callback hold = [under_way] {};
  const int tag = reserve_tags(1, done);
  std::vector<std::span<const float>> out_inside;
  std::vector<std::span<float>> in_inside;
  for (const int peer : plan().ranks()) {
    if (plan().island_of(peer) == state_->island) {
      out_inside.push_back(outgoing[peer].first(peer == rank ? 0 : outgoing[peer].size()));
      in_inside.push_back(incoming[peer].first(peer == rank ? 0 : incoming[peer].size()));
      continue;
    }
    for (std::int64_t i = 0, count = divide_up(4 * in_counts[peer], plan().chunk_bytes); i < count; ++i)
      transport.receive(Rank{peer}, tag, std::as_writable_bytes(part_of(incoming[peer], i, count)), hold);
    for (std::int64_t i = 0, count = divide_up(4 * out_counts[peer], plan().chunk_bytes); i < count; ++i)
      transport.send(Rank{peer}, tag, std::as_bytes(part_of(outgoing[peer], i, count)), hold);
  }

  if (!state_->inward) return done;
  const auto exchange = [out_inside, in_inside](Island& island, Island::Done exchanged) {
    island.all_to_all(out_inside, in_inside, std::move(exchanged));
  };
  transport.post([queue = state_->inward, turn = state_->inward->take_turn(), exchange, hold] {
    queue->fill(turn, exchange, hold);
  });
  return done;
}

}  // namespace graft
