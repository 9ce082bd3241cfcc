#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>

namespace graft {

/// Moves bytes between ranks while the caller computes.
///
/// One progress thread does the moving, and runs all callbacks, one at a time. Messages with the same peer and tag
/// arrive in the order in which they were sent. A buffer must live until its callback has run. A failure ends the whole
/// job.
class Transport {
 public:
  using Callback = std::function<void()>;
  enum FixedTag : std::uint8_t { kHeartbeatTag, kControlTag, kProbeTag, kFirstFreeTag };
  /// Only so many operations with one peer and tag are under way at once, because a poll takes time for each.
  static constexpr int kWindow = 64;

  Transport() = default;
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  /// Collective.
  virtual ~Transport() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  virtual void send(int peer, int tag, std::span<const std::byte> bytes, Callback done) = 0;
  virtual void receive(int peer, int tag, std::span<std::byte> bytes, Callback done) = 0;
  /// Runs `task` on the progress thread.
  virtual void post(Callback task) = 0;

  /// The bytes handed over for `peer` so far under reserved tags.
  virtual std::int64_t bytes_sent(int peer) const = 0;
  /// Ends the job if a neighbour shows no sign of life for this long. A rank that is busy still shows one.
  virtual void set_timeout(double seconds) = 0;
  [[noreturn]] virtual void abort(int status) = 0;

  /// The first of `count` consecutive tags for one operation. All ranks that do any work reserve in the same order.
  int reserve_tags(int count) {
    constexpr int kLastTag = 32767;  // the least that MPI allows
    if (next_tag_ + count > kLastTag) next_tag_ = kFirstFreeTag;
    return std::exchange(next_tag_, next_tag_ + count);
  }

 private:
  int next_tag_ = kFirstFreeTag;
};

/// Starts MPI, once in a process. Without mpirun the job has one rank. Collective.
std::unique_ptr<Transport> connect_mpi();

std::string mpi_version();

}  // namespace graft
