#include "comm/src/transport/loopback.hpp"

#include <algorithm>
#include <atomic>
#include <deque>
#include <map>
#include <stdexcept>
#include <tuple>

#include "comm/src/transport/notice_router.hpp"
#include "core/src/util/worker.hpp"

namespace graft {

class Loopback::Switch {
 public:
  using Address = std::tuple<int, int, int>;  // from, to and tag

  void post(Transport::Callback task) { worker_.post(std::move(task)); }

  void send(const Address& address, std::span<const std::byte> bytes, Transport::Callback sent) {
    post([=, this, done = std::move(sent)] {
      queues_[address].sent.emplace_back(bytes.begin(), bytes.end());
      deliver(queues_[address]);
      done();
    });
  }

  void receive(const Address& address, std::span<std::byte> bytes, Transport::Callback arrived) {
    post([=, this, done = std::move(arrived)] {
      queues_[address].awaited.emplace_back(bytes, done);
      deliver(queues_[address]);
    });
  }

  void release_all() {
    post([this] {
      released_ = true;
      for (auto& [address, queue] : queues_) deliver(queue);
    });
  }

 private:
  struct Queue {
    std::deque<std::vector<std::byte>> sent;
    std::deque<std::pair<std::span<std::byte>, Transport::Callback>> awaited;
  };

  void deliver(Queue& queue) const {
    while (!queue.awaited.empty() && (released_ || !queue.sent.empty())) {
      const auto [bytes, done] = std::move(queue.awaited.front());
      queue.awaited.pop_front();
      std::ranges::fill(bytes, std::byte{});
      if (!released_) {
        std::copy_n(queue.sent.front().begin(), std::min(bytes.size(), queue.sent.front().size()), bytes.begin());
        queue.sent.pop_front();
      }
      done();
    }
  }

  std::map<Address, Queue> queues_;  // this and the next are the progress thread's
  bool released_ = false;
  Worker worker_;
};

class Loopback::LoopbackRank final : public Transport {
 public:
  LoopbackRank(Loopback& all, int rank, int size) : all_(&all), switch_(all.switch_.get()), rank_(rank), sent_(size) {}

  Rank rank() const override { return Rank{rank_}; }
  int size() const override { return static_cast<int>(sent_.size()); }
  void send(Rank peer, int tag, std::span<const std::byte> bytes, Callback done) override {
    if (tag >= kFirstFreeTag) sent_[peer] += std::ssize(bytes);
    switch_->send({rank_, peer, tag}, bytes, std::move(done));
  }

  void receive(Rank peer, int tag, std::span<std::byte> bytes, Callback done) override {
    switch_->receive({peer, rank_, tag}, bytes, std::move(done));
  }
  void post(Callback task) override { switch_->post(std::move(task)); }
  void notify(Rank peer, const std::string& topic, const std::string& text) override {
    post([to = all_->ranks_[peer].get(), notice = Notice{rank(), topic, text}] { to->notices_.deliver(notice); });
  }
  void listen(const std::string& topic, Listener listener) override {
    post([=, this] { notices_.listen(topic, listener); });
  }
  std::unique_ptr<Island> make_island(std::span<const int> /*ranks*/) override {
    throw std::logic_error("threads have no library of their own; plan them as islands of one rank");
  }

  std::int64_t bytes_sent(Rank peer) const override { return sent_[peer]; }
  void set_timeout(double /*seconds*/) override {}  // a thread cannot be cut off
  void set_phase(std::string /*phase*/) override {}
  [[noreturn]] void abort(int /*status*/, const std::string& message) override { throw std::runtime_error(message); }

 private:
  Loopback* all_;
  Switch* switch_;
  NoticeRouter notices_;
  int rank_;
  std::vector<std::atomic<std::int64_t>> sent_;
};

Loopback::Loopback(int ranks) : switch_(std::make_unique<Switch>()) {
  for (int rank = 0; rank < ranks; ++rank) ranks_.push_back(std::make_unique<LoopbackRank>(*this, rank, ranks));
}

Loopback::~Loopback() = default;

Transport& Loopback::operator[](int rank) const { return *ranks_[rank]; }

void Loopback::release_all() { switch_->release_all(); }

}  // namespace graft
