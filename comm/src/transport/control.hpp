#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <graft/core/error.hpp>

#include "comm/src/transport/transport.hpp"
#include "core/src/util/archive.hpp"

/// Blocking messages and collectives for setting up and reporting. They sleep while they wait.
namespace graft {

/// Runs `task` on the progress thread, and waits for it.
void on_progress_thread(Transport& transport, const std::function<void()>& task);

void send_bytes(Transport& transport, Rank peer, std::string_view bytes);
std::string receive_bytes(Transport& transport, Rank peer);

template <class T>
T receive_value(Transport& transport, Rank peer) {
  return deserialize<T>(receive_bytes(transport, peer));
}

/// Collective: gives every rank the value of rank 0.
template <class T>
void broadcast(Transport& transport, T& value) {
  if (transport.rank() != 0) {
    value = receive_value<T>(transport, kFirstRank);
    return;
  }
  const std::string bytes = serialize(value);
  for (const Rank peer : ranks_between(1, transport.size())) send_bytes(transport, peer, bytes);
}

/// Collective: every rank's value, by rank, on rank 0. The others get their own alone.
template <class T>
std::vector<T> gather_on_first(Transport& transport, const T& value) {
  std::vector<T> values{value};
  if (transport.rank() == 0) {
    for (const Rank peer : ranks_between(1, transport.size())) values.push_back(receive_value<T>(transport, peer));
  } else {
    send_bytes(transport, kFirstRank, serialize(value));
  }
  return values;
}

/// Collective, and a barrier: every rank's value, by rank.
template <class T>
std::vector<T> all_gather(Transport& transport, const T& value) {
  std::vector<T> values = gather_on_first(transport, value);
  broadcast(transport, values);
  return values;
}

inline void barrier(Transport& transport) { all_gather(transport, 0); }

/// An error that all ranks throw at the same point, so that one reports it and all shut down in order.
class AgreedError : public std::runtime_error {
 public:
  AgreedError(const std::string& message, int status) : std::runtime_error(message), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

inline constexpr int kFailureStatus = 1;
inline constexpr int kBadInputStatus = 2;

/// Collective: runs `work`, which does not communicate. If it throws InputError on any rank, every rank throws the
/// first such message as an AgreedError.
void agree(Transport& transport, const std::function<void()>& work);

/// The same, with `work` run on rank 0 alone.
void agree_with_first(Transport& transport, const std::function<void()>& work);

}  // namespace graft
