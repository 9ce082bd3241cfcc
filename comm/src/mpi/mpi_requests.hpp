#pragma once

#include <mpi.h>

#include <algorithm>
#include <deque>
#include <map>
#include <vector>

#include "comm/src/transport/transport.hpp"

namespace graft {

/// Throws for any status but success.
void check_mpi(int status);

/// What MPI has under way. Only the progress thread touches it.
class Requests {
 public:
  struct Channel {
    int peer;
    int tag;
    bool sending;
    auto operator<=>(const Channel&) const = default;
  };

  struct Operation {
    const std::byte* from = nullptr;
    std::byte* into = nullptr;
    int bytes = 0;
    Transport::Callback done;
  };

  void use(MPI_Comm communicator) { communicator_ = communicator; }
  MPI_Comm communicator() const { return communicator_; }

  void add(const Channel& channel, Operation operation);
  /// Takes over a request that the caller has started.
  void adopt(MPI_Request request, Transport::Callback done);

  /// Whether anything but a notice is under way.
  bool busy() const { return busy_ > 0; }
  bool is_sending() const {
    return std::ranges::any_of(active_, [](const Active& active) { return active.channel.sending; });
  }
  /// Lets MPI work, and runs the callbacks of what it completed. `heard(peer)` is called for each message that came.
  bool poll(const std::function<void(int)>& heard);
  /// Before MPI ends: stops waiting for notices, and lets go of those that are being sent.
  void give_up_notices();

 private:
  static constexpr Channel kAdopted{-1, -1, true};

  struct Queue {
    std::deque<Operation> waiting;
    int started = 0;
  };

  struct Active {
    Channel channel{};
    Transport::Callback done;
  };

  void start_waiting(const Channel& channel);

  MPI_Comm communicator_ = MPI_COMM_NULL;
  std::map<Channel, Queue> queues_;
  std::vector<MPI_Request> requests_;
  std::vector<Active> active_;  // beside requests_
  std::vector<int> completed_;
  std::int64_t busy_ = 0;
};

/// MPI's non-blocking collectives on a communicator of their own. Collective over `ranks`, on the progress thread.
std::unique_ptr<Island> make_mpi_island(Requests& requests, std::span<const int> ranks);

}  // namespace graft
