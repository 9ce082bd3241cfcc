#include <graft/comm/loopback.hpp>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <tuple>

namespace graft {

class Loopback::Switch {
 public:
  using Address = std::tuple<int, int, int>;  // from, to and tag

  void post(Transport::Callback task) {
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(std::move(task));
    has_task_.notify_one();
  }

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

  /// Runs what has been posted, and what that posts, and ends the thread.
  void stop() {
    thread_.request_stop();
    thread_.join();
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

  void run(const std::stop_token& stop) {
    for (std::unique_lock lock(mutex_); has_task_.wait(lock, stop, [&] { return !tasks_.empty(); }); lock.lock()) {
      const Transport::Callback task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any has_task_;
  std::deque<Transport::Callback> tasks_;
  std::map<Address, Queue> queues_;  // this and the next are the progress thread's
  bool released_ = false;
  std::jthread thread_{[this](const std::stop_token& stop) { run(stop); }};
};

class Loopback::Rank final : public Transport {
 public:
  Rank(Switch& shared, int rank, int size) : switch_(&shared), rank_(rank), sent_(size) {}

  int rank() const override { return rank_; }
  int size() const override { return static_cast<int>(sent_.size()); }
  void send(int peer, int tag, std::span<const std::byte> bytes, Callback done) override {
    if (tag >= kFirstFreeTag) sent_[peer] += std::ssize(bytes);
    switch_->send({rank_, peer, tag}, bytes, std::move(done));
  }
  void receive(int peer, int tag, std::span<std::byte> bytes, Callback done) override {
    switch_->receive({peer, rank_, tag}, bytes, std::move(done));
  }
  void post(Callback task) override { switch_->post(std::move(task)); }
  std::int64_t bytes_sent(int peer) const override { return sent_[peer]; }
  void set_timeout(double /*seconds*/) override {}  // a thread cannot be cut off
  [[noreturn]] void abort(int /*status*/) override { throw std::runtime_error("a rank ended the job"); }

 private:
  Switch* switch_;
  int rank_;
  std::vector<std::atomic<std::int64_t>> sent_;
};

Loopback::Loopback(int ranks) : switch_(std::make_unique<Switch>()) {
  for (int rank = 0; rank < ranks; ++rank) ranks_.push_back(std::make_unique<Rank>(*switch_, rank, ranks));
}

Loopback::~Loopback() { switch_->stop(); }

void Loopback::release_all() { switch_->release_all(); }

}  // namespace graft
