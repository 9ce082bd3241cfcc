#pragma once

#include <filesystem>
#include <limits>
#include <span>
#include <string>
#include <vector>

namespace graft {

inline constexpr double kUnlimited = std::numeric_limits<double>::infinity();
inline constexpr double kBytesPerMbit = 1e6 / 8;

/// The two directions of a connection, in bytes a second, and its one-way latency.
struct Duplex {
  double out = kUnlimited;
  double in = kUnlimited;
  double latency_seconds = 0;
};

struct RankSpec {
  std::string host;
  double dense_flops = 0;      // a second, in matrix products
  double aggregate_bytes = 0;  // a second, of source rows summed
  double memory_bytes = kUnlimited;
  Duplex nic;
  std::string device = "cpu";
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

struct Cluster {
  std::vector<RankSpec> ranks;
  std::vector<Uplink> uplinks;
  std::vector<SlowPair> pairs;

  int size() const { return static_cast<int>(ranks.size()); }
};

/// Equal ranks on a fast switch, for planning without a cluster file.
Cluster uniform_cluster(int ranks);

/// Reads a cluster file; docs/cluster.md has the format.
Cluster read_cluster(const std::filesystem::path& path);
/// The same, for a job of so many ranks.
Cluster read_cluster_of(const std::filesystem::path& path, int ranks);
std::string to_yaml(const Cluster& cluster);

/// Anything that flows compete for: one direction of a NIC, an uplink, a pair, or a GPU's copies.
struct Link {
  std::string name;
  double bytes_per_second = 0;
  double latency_seconds = 0;
};

/// Tells which links a flow from one rank to another crosses.
class Network {
 public:
  explicit Network(const Cluster& cluster);

  std::span<const Link> links() const { return links_; }
  std::span<const int> path(int from, int to) const { return paths_[(from * ranks_) + to]; }
  /// The rate of a flow that has its path to itself.
  double bandwidth(int from, int to) const;
  double latency(int from, int to) const;
  /// Whether a flow gets less than a quarter of the rate of the fastest pair.
  bool is_slow(int from, int to) const { return bandwidth(from, to) < fastest_ / 4; }

 private:
  void add(const std::string& name, std::span<const int> inside, std::span<const int> outside, const Duplex& rate);

  int ranks_;
  double fastest_ = 0;
  std::vector<Link> links_;
  std::vector<std::vector<int>> paths_;
};

/// The ranks below `size` that are not in `ranks`.
std::vector<int> other_ranks(std::span<const int> ranks, int size);

}  // namespace graft
