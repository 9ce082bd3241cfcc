#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include <graft/core/error.hpp>

/// The partitioner as a library. It needs neither LibTorch nor MPI.
namespace graft {

struct PartitionRequest {
  std::int64_t vertices = 0;
  std::span<const std::int64_t> sources;  // edge i goes from sources[i] to targets[i]; ids count from 0
  std::span<const std::int64_t> targets;
  /// A cluster file; or, if that is empty, so many equal ranks on a fast switch.
  std::filesystem::path cluster;
  int parts = 0;
  /// The widths of a GCN's rows, from the features to the classes. They set the ratio of work to traffic.
  std::vector<std::int64_t> widths{128, 256, 256, 16};
  bool drop_ranks = false;  // whether a rank that only slows the job gets nothing
};

struct Partition {
  std::vector<int> owners;  // each vertex's rank
  double predicted_epoch_seconds = 0;
};

/// Maps the graph onto the cluster, for training on all vertices. Throws InputError for a request that is not valid.
Partition partition_graph(const PartitionRequest& request);

}  // namespace graft
