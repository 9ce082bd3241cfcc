#pragma once

#include <map>
#include <memory>

#include "comm/src/transport/transport.hpp"

namespace graft {

/// Makes an Island's calls in the order that all members agreed on, although they become ready in any order.
class IslandQueue : public std::enable_shared_from_this<IslandQueue> {
 public:
  using Call = std::function<void(Island&, Island::Done)>;

  IslandQueue(Transport& transport, std::unique_ptr<Island> island)
      : transport_(&transport), island_(std::move(island)) {}

  const Island& island() const { return *island_; }

  /// A place in the order; for the thread that starts the collectives.
  std::int64_t take_turn() { return turns_++; }

  /// On the progress thread, where `done` runs too.
  void fill(std::int64_t turn, Call call, Transport::Callback done) {
    ready_[turn] = {std::move(call), std::move(done)};
    start_ready();
  }

 private:
  static constexpr std::size_t kMostUnderWay = 8;

  void start_ready() {
    while (running_.size() < kMostUnderWay && ready_.contains(next_)) {
      const auto [call, done] = std::move(ready_.extract(next_++).mapped());

      // The library's own threads hold no reference, so that they never destroy it.
      running_.try_emplace(next_, shared_from_this(), done);
      call(*island_, [this, key = next_] { transport_->post([this, key] { finish(key); }); });
    }
  }

  void finish(std::int64_t key) {
    const auto [self, done] = std::move(running_.extract(key).mapped());

    start_ready();
    done();
  }

  Transport* transport_;
  std::unique_ptr<Island> island_;
  std::int64_t turns_ = 0;
  std::int64_t next_ = 0;

  std::map<std::int64_t, std::pair<Call, Transport::Callback>> ready_;
  std::map<std::int64_t, std::pair<std::shared_ptr<IslandQueue>, Transport::Callback>> running_;
};

}  // namespace graft
