#include <graft/comm/profiler.hpp>

#include <algorithm>
#include <latch>
#include <set>

#include <graft/comm/control.hpp>
#include <graft/core/buffer.hpp>
#include <graft/core/cluster_inference.hpp>
#include <graft/core/collective_plan.hpp>
#include <graft/core/ids.hpp>
#include <graft/core/kernels/rates.hpp>
#include <graft/core/stopwatch.hpp>

namespace graft {

void fields(auto& archive, MaybeConst<Limit> auto& self) { archive(self.amount, self.cgroup); }

void fields(auto& archive, MaybeConst<Host> auto& self) {
  archive(self.name, self.cpus, self.machine_cpus, self.physical_cores, self.quota_cores, self.cgroup_free_bytes,
          self.machine_free_bytes, self.identity);
}

void fields(auto& archive, MaybeConst<Duplex> auto& self) { archive(self.out, self.in, self.latency_seconds); }
void fields(auto& archive, MaybeConst<RankSpec> auto& self) {
  archive(self.host, self.dense_flops, self.aggregate_bytes, self.memory_bytes, self.nic, self.device, self.copies);
}

namespace {

/// The ranks' shares depend on this measurement; a rank alone needs it only for the prediction.
constexpr double kKernelSeconds = 1;
/// Several periods of a CPU quota, so that a rank's pauses average out.
constexpr double kProbeSeconds = 0.07;
constexpr std::int64_t kLeastProbeBytes = 4 << 10;
constexpr std::int64_t kMostProbeBytes = 32 << 20;
/// Nobody reads what arrives, so each flow lands in a ring, and no fresh page slows the receiver.
constexpr std::int64_t kRingBytes = Transport::kWindow * kChunkBytes;

/// Timed transfers. Each call is collective, and the ranks that take no part sleep through it.
class Prober {
 public:
  explicit Prober(Transport& transport) : transport_(&transport) {}

  /// Rounds grow until one is long enough. They follow each other at once, so the earlier ones use up the burst that a
  /// traffic shaper allows, and open the TCP window.
  double rate(std::span<const RankPair> flows) {
    constexpr double kMaxGrowth = 8;
    return lead_or_follow(flows, [&](const auto& run_round) {
      const auto count = static_cast<double>(flows.size());
      for (std::int64_t bytes = kLeastProbeBytes, round = 0;; ++round) {
        const double seconds = run_round(bytes);
        const double total = static_cast<double>(bytes) * count;
        if ((round >= 2 && seconds >= kProbeSeconds) || total >= kMostProbeBytes) return total / seconds;
        bytes = static_cast<std::int64_t>(static_cast<double>(bytes) *
                                          std::clamp(1.5 * kProbeSeconds / seconds, 1.0, kMaxGrowth));
        bytes = std::min(bytes, 1 + (kMostProbeBytes / std::ssize(flows)));
      }
    });
  }

  double latency(RankPair pair) {
    constexpr int kPings = 4;
    return lead_or_follow({&pair, 1}, [](const auto& run_round) {
      double least = kUnlimited;
      for (int ping = 0; ping < kPings; ++ping) least = std::min(least, run_round(1));
      return least / 2;
    });
  }

 private:
  /// The first flow's receiver runs `lead`, which times rounds of so many bytes a flow. All ranks get its result.
  double lead_or_follow(std::span<const RankPair> flows, const auto& lead) {
    const int leader = flows.front().to;
    std::set<int> followers;
    std::set<int> receivers;
    for (const RankPair flow : flows) {
      followers.insert({flow.from, flow.to});
      receivers.insert(flow.to);
    }
    followers.erase(leader);
    receivers.erase(leader);
    double result = 0;
    if (transport_->rank() == leader) {
      const auto order = [&](std::int64_t bytes) {
        for (const int follower : followers) send_bytes(*transport_, follower, serialize(bytes));
      };
      result = lead([&](std::int64_t bytes) {
        const Stopwatch watch;
        order(bytes);
        move(flows, bytes);
        for (const int receiver : receivers) receive_bytes(*transport_, receiver);
        return watch.seconds();
      });
      order(0);
    } else if (followers.contains(transport_->rank())) {
      while (const auto bytes = receive_value<std::int64_t>(*transport_, leader)) {
        move(flows, bytes);
        if (receivers.contains(transport_->rank())) send_bytes(*transport_, leader, "");
      }
    }
    return all_gather(*transport_, result)[leader];
  }

  /// Does this rank's part of the flows.
  void move(std::span<const RankPair> flows, std::int64_t bytes) {
    const int rank = transport_->rank();
    const auto own = std::ranges::count_if(flows, [&](RankPair flow) { return flow.from == rank || flow.to == rank; });
    const auto pending = std::make_shared<std::latch>(own * ((bytes + kChunkBytes - 1) / kChunkBytes));
    const auto done = [pending] { pending->count_down(); };
    const auto incoming = std::ranges::count(flows, rank, &RankPair::to);
    inbox_.resize(std::max<std::size_t>(inbox_.size(), incoming * kRingBytes));
    transport_->post([this, rank, bytes, done, all = std::vector(flows.begin(), flows.end())] {
      for (std::int64_t first = 0; first < bytes; first += kChunkBytes) {
        std::byte* into = inbox_.data() + (first % kRingBytes);
        const auto size = static_cast<std::size_t>(std::min(kChunkBytes, bytes - first));
        for (const RankPair flow : all) {
          if (flow.from == rank) transport_->send(flow.to, Transport::kProbeTag, {outbox_.data(), size}, done);
          if (flow.to == rank)
            transport_->receive(flow.from, Transport::kProbeTag, {std::exchange(into, into + kRingBytes), size}, done);
        }
      }
    });
    pending->wait();
  }

  Transport* transport_;
  std::vector<std::byte> outbox_ = std::vector<std::byte>(kChunkBytes);
  std::vector<std::byte> inbox_;
};

}  // namespace

std::vector<Host> gather_hosts(Transport& transport) {
  std::vector<Host> hosts = all_gather(transport, inspect_host());
  make_names_distinct(hosts);
  return hosts;
}

Cluster measure_cluster(Transport& transport, std::span<const Host> hosts, const DeviceProbe& probe) {
  if (transport.size() > kMaxListedRanks) {
    throw AgreedError("Graft measures up to " + std::to_string(kMaxListedRanks) +
                          " ranks; describe more as a fabric, and set cluster=FILE",
                      kBadInputStatus);
  }
  const double seconds = transport.size() == 1 ? kKernelSeconds / 3 : kKernelSeconds;
  const auto start_together = [&] { barrier(transport); };
  RankSpec own;
  if (probe) {
    own = probe(seconds, start_together);
  } else {
    const KernelRates rates = measure_kernel_rates(seconds, start_together);
    pool_trim();
    own = {"", rates.dense_flops, rates.aggregate_bytes, fair_memory(hosts, transport.rank()) + kProcessBytes};
  }
  own.host = hosts[transport.rank()].name;
  own.nic = {.out = own.aggregate_bytes, .in = own.aggregate_bytes};  // of a rank that is alone
  Cluster cluster{all_gather(transport, own)};
  if (transport.size() == 1) return cluster;
  Prober prober(transport);
  infer_links(cluster, {[&](std::span<const RankPair> flows) { return prober.rate(flows); },
                        [&](RankPair pair) { return prober.latency(pair); }});
  return cluster;
}

std::vector<PlaneRate> measure_planes(PlaneTransport& planes, std::span<const Host> hosts) {
  std::vector<int> first_ranks;
  for (int rank = 0; rank < count_of(hosts); ++rank) {
    if (&*std::ranges::find(hosts, hosts[rank].name, &Host::name) == &hosts[rank]) first_ranks.push_back(rank);
  }
  if (first_ranks.size() < 2) return {};
  std::vector<RankPair> ring(first_ranks.size());
  for (std::size_t i = 0; i < ring.size(); ++i) ring[i] = {first_ranks[i], first_ranks[(i + 1) % ring.size()]};

  Prober prober(planes);
  std::vector<PlaneRate> rates;
  for (const std::string& name : planes.names()) {
    planes.use_only(count_of(rates));
    rates.push_back({name, prober.rate(ring) / static_cast<double>(ring.size())});
  }
  planes.use_only(-1);
  return rates;
}

}  // namespace graft
