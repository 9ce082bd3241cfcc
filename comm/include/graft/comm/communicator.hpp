#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <graft/comm/island.hpp>
#include <graft/core/error.hpp>

/// Collectives across islands, as a library of their own. It needs MPI, and LibTorch only for Gloo.
namespace graft {

struct CommunicatorOptions {
  /// A cluster file, which rank 0 reads. Empty: the links are measured.
  std::filesystem::path cluster;
  /// Names the registered library of the island of these ranks. Empty: "mpi" for all.
  std::function<std::string(std::span<const int> ranks)> library;
  /// NIC names or subnets, as the key `comm.planes`; they need `register_gloo`.
  std::vector<std::string> planes;
  double timeout_seconds = 60;
};

/// A collective that is under way. Its buffers must live until `wait` returns; the destructor waits too.
class Request {
 public:
  explicit Request(std::function<void()> wait) : wait_(std::move(wait)) {}
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;
  ~Request() { wait(); }

  void wait() const { wait_(); }

 private:
  std::function<void()> wait_;
};

/// All ranks make the same calls in the same order, from one thread. Each works in place, while the caller goes on, and
/// gives all ranks the same bits. `counts` has an entry for each rank, and cuts the buffer into consecutive blocks.
class Communicator {
 public:
  struct State;

  explicit Communicator(State& state) : state_(&state) {}

  int rank() const;
  int size() const;
  /// The ranks of each.
  std::vector<std::vector<int>> islands() const;

  Request all_reduce(std::span<float> values);
  /// Each rank's own block gets the sum; the other blocks are overwritten.
  Request reduce_scatter(std::span<float> values, std::span<const std::int64_t> counts);
  /// Each rank's own block goes to all.
  Request all_gather(std::span<float> values, std::span<const std::int64_t> counts);
  Request broadcast(std::span<float> values, int root);
  /// Block p of `out` goes to rank p, and block p of `in` comes from it.
  Request all_to_all(std::span<const float> out, std::span<const std::int64_t> out_counts, std::span<float> in,
                     std::span<const std::int64_t> in_counts);

 private:
  State* state_;
};

/// Calls `work` on every rank, reports any error once, and returns the exit status. A program that has started MPI
/// itself may call it again and again; any other, once.
int run_communicator(const CommunicatorOptions& options, const std::function<void(Communicator&)>& work);

}  // namespace graft
