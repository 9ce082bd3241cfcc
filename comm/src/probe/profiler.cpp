#include "comm/src/probe/profiler.hpp"

#include <algorithm>
#include <fstream>
#include <numeric>

#include "comm/src/probe/prober.hpp"
#include "comm/src/transport/control.hpp"
#include "core/src/cluster/inference/cluster_inference.hpp"
#include "core/src/graph/ids.hpp"
#include "core/src/kernels/rates.hpp"
#include "core/src/util/buffer.hpp"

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
void fields(auto& archive, MaybeConst<Uplink> auto& self) { archive(self.ranks, self.rate); }
void fields(auto& archive, MaybeConst<SlowPair> auto& self) { archive(self.first, self.second, self.rate); }
void fields(auto& archive, MaybeConst<PlaneRate> auto& self) { archive(self.name, self.bytes_per_second); }
void fields(auto& archive, MaybeConst<Cluster> auto& self) {
  archive(self.ranks, self.uplinks, self.pairs, self.adds_latencies, self.restarts_slowly, self.check_error);
}

namespace {

/// The ranks' shares depend on this measurement; a rank alone needs it only for the prediction.
constexpr double kKernelSeconds = 1;
/// A lane's window opens more slowly than TCP's.
constexpr double kPlaneSeconds = 0.4;

/// BBR keeps its window through a pause, whatever the setting.
bool restarts_slowly() {
  const auto setting = [](const char* name) {
    std::string value;
    std::ifstream(std::string("/proc/sys/net/ipv4/") + name) >> value;
    return value;
  };
  return setting("tcp_slow_start_after_idle") == "1" && !setting("tcp_congestion_control").starts_with("bbr");
}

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
  cluster.restarts_slowly = std::ranges::max(gather_on_first(transport, restarts_slowly() ? 1 : 0)) == 1;
  Prober(transport).run([&](const LinkProbes& probes) { infer_links(cluster, probes); });
  broadcast(transport, cluster);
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

  std::vector<PlaneRate> rates;
  for (const std::string& name : planes.names()) {
    planes.use_only(count_of(rates));
    PlaneRate& rate = rates.emplace_back(PlaneRate{name});
    Prober(planes).run([&](const LinkProbes& probes) {
      probes.latencies(std::span(ring).first(ring.size() == 2 ? 1 : ring.size()));
      const std::vector<double> of_hosts = probes.rates(ring, kPlaneSeconds);
      rate.bytes_per_second = std::reduce(of_hosts.begin(), of_hosts.end()) / static_cast<double>(ring.size());
    });
  }
  broadcast(planes, rates);
  planes.use_only(-1);
  return rates;
}

}  // namespace graft
