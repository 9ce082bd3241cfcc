#include "comm/src/progress/wire_transport.hpp"

#include <spdlog/spdlog.h>
#include <sys/prctl.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <condition_variable>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

#include "comm/src/failure/crash_reporter.hpp"
#include "comm/src/failure/deadline.hpp"
#include "comm/src/failure/failure_detector.hpp"
#include "comm/src/transport/control.hpp"
#include "comm/src/transport/notice_router.hpp"
#include "core/src/util/stopwatch.hpp"

namespace graft {
namespace {

/// A wire moves messages only while it is polled. So a thread polls it, and sleeps in between for a time that grows
/// with the time since anything happened.
class WireTransport final : public Transport {
 public:
  WireTransport(const std::function<std::unique_ptr<Wire>()>& connect, double timeout_seconds) {
    std::promise<void> started;
    std::future<void> outcome = started.get_future();
    thread_ = std::jthread([this, &connect, timeout_seconds, promise = std::move(started)]() mutable {
      try {
        start(connect(), timeout_seconds);
      } catch (const std::exception&) {
        return promise.set_exception(std::current_exception());
      }
      promise.set_value();
      run();
      finish();
    });
    outcome.get();
  }
  WireTransport(const WireTransport&) = delete;
  WireTransport& operator=(const WireTransport&) = delete;

  ~WireTransport() override {
    WireTransport::set_phase("the end");
    barrier(*this);
    WireTransport::post([this] { leaving_ = true; });
    thread_.join();
  }

  Rank rank() const override { return rank_; }
  int size() const override { return size_; }

  void send(Rank peer, int tag, std::span<const std::byte> bytes, Callback done) override {
    assert_invariant(peer >= 0 && peer < size_, "a message goes to a rank of the job");
    if (tag >= kFirstFreeTag) bytes_sent_[peer] += std::ssize(bytes);
    run_or_post([=, this, sent = std::move(done)]() mutable { wire_->send(peer, tag, bytes, std::move(sent)); });
  }

  void receive(Rank peer, int tag, std::span<std::byte> bytes, Callback done) override {
    run_or_post([=, this, came = std::move(done)]() mutable { wire_->receive(peer, tag, bytes, std::move(came)); });
  }

  void post(Callback task) override {
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(std::move(task));
    wake_.notify_one();
  }

  void notify(Rank peer, const std::string& topic, const std::string& text) override {
    const auto bytes = std::make_shared<std::string>(serialize(Notice{rank(), topic, text}));
    if (bytes->size() > notice_.size()) throw std::length_error("a notice is too long");

    send(peer, kNoticeTag, std::as_bytes(std::span(*bytes)), [bytes] {});
  }

  void listen(const std::string& topic, Listener listener) override {
    post([=, this] { notices_.listen(topic, listener); });
  }

  std::unique_ptr<Island> make_island(std::span<const int> ranks) override {
    std::unique_ptr<Island> island;
    on_progress_thread(*this, [&] {
      const Deadline deadline(detector_->timeout_seconds(), "their island");
      island = wire_->make_island(ranks);
    });
    return island;
  }

  Wire& wire() const { return *wire_; }
  std::optional<bool> takes_device_memory() const override { return takes_device_memory_; }
  std::int64_t bytes_sent(Rank peer) const override { return bytes_sent_[peer]; }

  void set_timeout(double seconds) override {
    post([this, seconds] { detector_->set_timeout(seconds); });
  }

  void set_phase(std::string phase) override {
    post([this, text = std::move(phase)] { detector_->set_phase(text); });
  }

  [[noreturn]] void abort(int status, const std::string& message) override {
    post([=, this] { detector_->fail(status, message); });
    std::this_thread::sleep_for(std::chrono::seconds(10));
    spdlog::error("{}", message);  // the progress thread is stuck
    exit_at_once(status);
  }

 private:
  /// The first sleep of a wait lies between these. Waking costs time, so it is short only where waits have been short.
  static constexpr double kLeastSleepSeconds = 5e-6;
  static constexpr double kMostFirstSleepSeconds = 60e-6;
  static constexpr double kMostSleepSeconds = 2e-3;
  static constexpr double kSleepPerQuietSecond = 0.25;

  void start(std::unique_ptr<Wire> wire, double timeout_seconds) {
    wire_ = std::move(wire);
    rank_ = wire_->rank();
    size_ = count_of(wire_->hosts());
    bytes_sent_ = std::vector<std::atomic<std::int64_t>>(size_);
    takes_device_memory_ = wire_->takes_device_memory();
    detector_ = std::make_unique<FailureDetector>(*this, wire_->hosts());
    detector_->set_timeout(timeout_seconds);
  }

  void finish() try {
    cancel_crash_report();
    const Deadline deadline(detector_->timeout_seconds(), "the end");
    is_closing_ = true;
    wire_->close();
    wire_.reset();
  } catch (const std::exception& error) {
    spdlog::error("{}", error.what());
    exit_at_once(kFailureStatus);
  }

  static bool& is_progress_thread() {
    thread_local bool is = false;
    return is;
  }

  void run_or_post(auto task) { is_progress_thread() ? task() : post(std::move(task)); }

  void await_notice() {
    receive(Wire::kAnyPeer, kNoticeTag, std::as_writable_bytes(std::span(notice_)), [this] {
      const auto notice = deserialize<Notice>(notice_);
      await_notice();
      if (is_closing_) return;
      detector_->heard(notice.from);
      notices_.deliver(notice);
    });
  }

  std::vector<Callback> take_tasks(double sleep_seconds) {
    std::unique_lock lock(mutex_);
    if (sleep_seconds > 0)
      wake_.wait_for(lock, std::chrono::duration<double>(sleep_seconds), [&] { return !tasks_.empty(); });
    return std::exchange(tasks_, {});
  }

  /// After an error the thread goes on, so that the FailureDetector can have its say.
  void guarded(const auto& work) {
    try {
      work();
    } catch (const std::exception& error) {
      detector_->suspect(error.what());
    }
  }

  void run() {
    is_progress_thread() = true;
    await_notice();
    const std::function<void(int)> heard = [this](int peer) { detector_->heard(peer); };
    // Linux would lengthen each sleep by 50 us, in which a fast link moves 600 KB.
    prctl(PR_SET_TIMERSLACK, 1000);  // NOLINT(*-vararg)
    Stopwatch quiet;
    double typical_wait = kMostSleepSeconds;
    for (double sleep_seconds = 0; !leaving_ || wire_->is_busy();) {
      const std::vector<Callback> tasks = take_tasks(sleep_seconds);
      for (const Callback& task : tasks) guarded(task);
      bool moved = false;
      guarded([&] { moved = wire_->poll(heard); });
      guarded([&] { detector_->tick(); });
      if (moved && sleep_seconds > 0)
        typical_wait = std::lerp(typical_wait, std::min(quiet.seconds(), kMostSleepSeconds), 0.1);
      if (moved || !tasks.empty()) quiet = {};
      if (moved) {
        sleep_seconds = 0;
      } else if (wire_->is_busy() || detector_->is_ending()) {
        const double first = std::clamp(typical_wait / 2, kLeastSleepSeconds, kMostFirstSleepSeconds);
        sleep_seconds = std::min(first + (kSleepPerQuietSecond * quiet.seconds()), kMostSleepSeconds);
      } else {
        // The wire may still be writing a small message that it has already reported as sent.
        sleep_seconds = std::min(kMostSleepSeconds + quiet.seconds(), FailureDetector::kTickSeconds);
      }
    }
  }

  Rank rank_{};
  int size_ = 1;
  std::optional<bool> takes_device_memory_;
  std::vector<std::atomic<std::int64_t>> bytes_sent_;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<Callback> tasks_;

  // The progress thread's own.
  std::unique_ptr<Wire> wire_;
  bool is_closing_ = false;
  NoticeRouter notices_;
  std::string notice_ = std::string(62'000, '\0');
  std::unique_ptr<FailureDetector> detector_;
  bool leaving_ = false;

  std::jthread thread_;
};

}  // namespace

std::unique_ptr<Transport> make_wire_transport(const std::function<std::unique_ptr<Wire>()>& connect,
                                               double timeout_seconds) {
  return std::make_unique<WireTransport>(connect, timeout_seconds);
}

Wire& wire_of(Transport& transport) { return dynamic_cast<WireTransport&>(transport).wire(); }

}  // namespace graft
