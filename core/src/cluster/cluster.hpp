#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/src/cluster/fabric.hpp"
#include "core/src/util/names.hpp"

namespace graft {

inline constexpr double kUnlimited = std::numeric_limits<double>::infinity();

/// The two directions of a connection, in bytes a second, and its one-way latency.
struct Duplex {
  double out = kUnlimited;
  double in = kUnlimited;
  double latency_seconds = 0;
};

enum class DeviceKind : std::uint8_t { cpu, cuda };
constexpr auto names_of(DeviceKind /*any*/) { return std::array{"cpu", "cuda"}; }

struct RankSpec {
  std::string host;
  double dense_flops = 0;      // a second, in matrix products
  double aggregate_bytes = 0;  // a second, of source rows summed
  double memory_bytes = kUnlimited;
  Duplex nic;
  DeviceKind device = DeviceKind::cpu;
  Duplex copies;  // between a GPU and its host; `out` is to the host
};

/// A connection that all traffic between `ranks` and the other ranks shares.
struct Uplink {
  std::vector<int> ranks;
  Duplex rate;
};

/// A limit on the traffic between two ranks alone. `rate.out` is from `first` to `second`.
struct SlowPair {
  int first = 0;
  int second = 0;
  Duplex rate;
};

/// What one of `comm.planes` gives a host by itself. It is for a person: a rank's NIC has the rate of all together.
struct PlaneRate {
  std::string name;
  double bytes_per_second = 0;
};

struct Cluster {
  std::vector<RankSpec> ranks;
  std::vector<Uplink> uplinks;
  std::vector<SlowPair> pairs;
  std::vector<PlaneRate> planes;
  std::optional<Fabric> fabric;  // it takes the place of all NICs, uplinks and pairs
  bool adds_latencies = false;   // along a path; otherwise its latency is the largest of its links'
  bool restarts_slowly = false;  // TCP goes through slow start again after a pause
  /// How far a measured cluster's links were off for a probe that they were not inferred from.
  double check_error = 0;

  int size() const { return static_cast<int>(ranks.size()); }
};

/// Equal ranks on a fast switch, for planning without a cluster file.
Cluster uniform_cluster(int ranks);

/// Reads a cluster file; docs/cluster-file.md has the format.
Cluster read_cluster(const std::filesystem::path& path);
/// The same, for a job of so many ranks.
Cluster read_cluster_of(const std::filesystem::path& path, int ranks);
Cluster parse_cluster(const std::string& yaml, const std::filesystem::path& origin);
/// Not for a fabric.
std::string to_yaml(const Cluster& cluster);

/// Tells which links a flow from one rank to another crosses.
class Network {
 public:
  explicit Network(const Cluster& cluster);

  std::span<const Link> links() const { return links_; }
  Path path(int from, int to) const { return fabric_ ? fabric_->path(from, to) : paths_[(from * ranks_) + to]; }
  /// Null unless the cluster is one.
  const FabricMap* fabric() const { return fabric_ ? &*fabric_ : nullptr; }
  /// The rate of a flow that has its path to itself.
  double bandwidth(int from, int to) const {
    return fabric_ ? bandwidth(path(from, to)) : bandwidth(paths_[(from * ranks_) + to]);
  }
  double bandwidth(const Path& path) const;
  double latency(int from, int to) const { return latency(path(from, to)); }
  double latency(const Path& path) const;

 private:
  void add(const std::string& name, std::span<const int> inside, std::span<const int> outside, const Duplex& rate);

  int ranks_;
  bool adds_latencies_;
  std::vector<Link> links_;
  std::vector<Path> paths_;  // of all pairs, unless there is a fabric
  std::optional<FabricMap> fabric_;
};

/// The ranks below `size` that are not in `ranks`.
std::vector<int> other_ranks(std::span<const int> ranks, int size);

}  // namespace graft
