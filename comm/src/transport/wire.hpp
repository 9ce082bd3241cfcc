#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "comm/src/transport/transport.hpp"

namespace graft {

/// What moves bytes between two ranks, and nothing else. One thread makes it, calls it and destroys it. Messages with
/// the same peer and tag arrive in order, and may be shorter than their buffers. Callbacks run inside `poll`.
class Wire {
 public:
  /// In place of a peer, to receive under Transport::kNoticeTag from whoever sends.
  static constexpr Rank kAnyPeer{-1};

  Wire() = default;
  Wire(const Wire&) = delete;
  Wire& operator=(const Wire&) = delete;
  virtual ~Wire() = default;

  virtual Rank rank() const = 0;
  /// The name of each rank's host.
  virtual const std::vector<std::string>& hosts() const = 0;

  virtual void send(Rank peer, int tag, std::span<const std::byte> bytes, Transport::Callback done) = 0;
  virtual void receive(Rank peer, int tag, std::span<std::byte> bytes, Transport::Callback done) = 0;
  /// Makes progress without waiting, and returns whether anything was completed. It calls `heard(peer)` for each
  /// message that came.
  virtual bool poll(const std::function<void(int)>& heard) = 0;
  /// Whether anything but a notice is under way.
  virtual bool is_busy() const = 0;
  /// Collective, once nothing is under way. It may block.
  virtual void close() = 0;

  /// The library's own collectives among `ranks`, who all call it. It may block.
  virtual std::unique_ptr<Island> make_island(std::span<const int> ranks) = 0;
  /// Whether buffers may lie in a GPU's memory; nothing if the library cannot be asked.
  virtual std::optional<bool> takes_device_memory() const { return false; }
};

}  // namespace graft
