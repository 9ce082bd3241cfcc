#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include <graft/comm/island.hpp>

#include "core/src/graph/ids.hpp"
#include "core/src/util/invariant.hpp"

namespace graft {

/// Moves bytes between ranks while the caller computes.
///
/// One progress thread does the moving, and runs all callbacks, one at a time. Messages with the same peer and tag
/// arrive in the order in which they were sent. A buffer must live until its callback has run. A failure, or an
/// exception in a callback, ends the whole job.
class Transport {
 public:
  using Callback = std::function<void()>;
  using Listener = std::function<void(Rank peer, const std::string& text)>;

  enum FixedTag : std::uint8_t {
    kNoticeTag,
    kControlTag,
    kProbeTag,
    kProbeRequestTag,
    kRescueTag,
    kBatchMarksTag,
    kMarksTag,
    kFirstFreeTag
  };

  static constexpr int kLastTag = 32767;  // the least that MPI allows; it is never reserved
  /// Only so many operations with one peer and tag are under way at once, because a poll takes time for each.
  static constexpr int kWindow = 64;

  Transport() = default;
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  /// Collective.
  virtual ~Transport() = default;

  virtual Rank rank() const = 0;
  virtual int size() const = 0;

  /// A message may be shorter than the buffer that receives it.
  virtual void send(Rank peer, int tag, std::span<const std::byte> bytes, Callback done) = 0;
  virtual void receive(Rank peer, int tag, std::span<std::byte> bytes, Callback done) = 0;
  /// Runs `task` on the progress thread.
  virtual void post(Callback task) = 0;

  /// A *notice* is a short message that the peer need not expect.
  virtual void notify(Rank peer, const std::string& topic, const std::string& text) = 0;
  /// Hands over a topic's notices, those that came earlier too. An empty listener discards them.
  virtual void listen(const std::string& topic, Listener listener) = 0;

  /// The transport's own collectives among `ranks`, who all call it.
  virtual std::unique_ptr<Island> make_island(std::span<const int> ranks) = 0;
  /// Whether it says that buffers may lie in a GPU's memory; nothing if it cannot be asked.
  virtual std::optional<bool> takes_device_memory() const { return false; }

  /// The bytes handed over for `peer` so far under reserved tags.
  virtual std::int64_t bytes_sent(Rank peer) const = 0;
  /// Ends the job within this time of a rank's last sign of life. A rank that is busy still shows one.
  virtual void set_timeout(double seconds) = 0;
  /// What the job is doing, as in "epoch 7", for the message of a failure.
  virtual void set_phase(std::string phase) = 0;
  /// Ends the job. Of the messages of ranks that fail together, one is shown. Not for the progress thread, which
  /// throws.
  [[noreturn]] virtual void abort(int status, const std::string& message) = 0;

  /// The first of `count` consecutive tags for one operation. All ranks that do any work reserve in the same order.
  int reserve_tags(int count) {
    assert_invariant(count >= 0 && count <= kLastTag - kFirstFreeTag, "an operation needs no more tags than there are");
    if (next_tag_ + count > kLastTag) next_tag_ = kFirstFreeTag;
    return std::exchange(next_tag_, next_tag_ + count);
  }

  /// For all ranks at once, with nothing under way: brings those that did no work back in step.
  void restart_tags() { next_tag_ = kFirstFreeTag; }

  /// A topic that no earlier call has given. All ranks call it in the same order.
  virtual std::string new_topic() { return "topic " + std::to_string(topics_++); }

 private:
  int next_tag_ = kFirstFreeTag;
  int topics_ = 0;
};

inline constexpr double kDefaultTimeoutSeconds = 60;

}  // namespace graft
