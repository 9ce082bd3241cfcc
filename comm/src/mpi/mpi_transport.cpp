#include "comm/src/mpi/mpi_transport.hpp"

#include <mpi.h>
#include <spdlog/spdlog.h>
#include <sys/prctl.h>

#include "comm/src/failure/deadline.hpp"
#include "comm/src/mpi/mpi_world.hpp"

#if __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <condition_variable>
#include <cstdlib>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

#include "comm/src/transport/control.hpp"
#include "comm/src/transport/transport.hpp"
#include "core/src/graph/ids.hpp"
#include "core/src/util/stopwatch.hpp"
#include "core/src/util/text.hpp"

#include "comm/src/failure/crash_reporter.hpp"
#include "comm/src/failure/failure_detector.hpp"
#include "comm/src/mpi/mpi_requests.hpp"
#include "comm/src/transport/notice_router.hpp"

namespace graft {
namespace {

/// MPI moves messages only inside its calls, and spins in those that wait. So a thread polls it, and sleeps in between
/// for a time that grows with the time since anything happened.
class MpiTransport final : public Transport {
 public:
  explicit MpiTransport(double timeout_seconds) {
    std::promise<void> started;
    std::future<void> outcome = started.get_future();
    // UCX, for one, may refuse calls from another thread than the one that started it.
    thread_ = std::jthread([this, timeout_seconds, promise = std::move(started)]() mutable {
      try {
        start(timeout_seconds);
      } catch (const std::exception&) {
        return promise.set_exception(std::current_exception());
      }
      promise.set_value();
      run();
      finish();
    });
    outcome.get();
  }
  MpiTransport(const MpiTransport&) = delete;
  MpiTransport& operator=(const MpiTransport&) = delete;

  ~MpiTransport() override {
    MpiTransport::set_phase("the end");
    barrier(*this);
    MpiTransport::post([this] { leaving_ = true; });
    thread_.join();
  }

  Rank rank() const override { return Rank{rank_}; }
  int size() const override { return size_; }

  void send(Rank peer, int tag, std::span<const std::byte> bytes, Callback done) override {
    assert_invariant(peer >= 0 && peer < size_, "a message goes to a rank of the job");
    if (tag >= kFirstFreeTag) bytes_sent_[peer] += std::ssize(bytes);
    add({peer, tag, true}, {bytes.data(), nullptr, count_of(bytes), std::move(done)});
  }

  void receive(Rank peer, int tag, std::span<std::byte> bytes, Callback done) override {
    add({peer, tag, false}, {nullptr, bytes.data(), count_of(bytes), std::move(done)});
  }

  void post(Callback task) override {
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(std::move(task));
    wake_.notify_one();
  }

  void notify(Rank peer, const std::string& topic, const std::string& text) override {
    const auto bytes = std::make_shared<std::string>(serialize(Notice{rank(), topic, text}));
    if (bytes->size() > notice_.size()) throw std::length_error("a notice is too long");
    ++notices_sent_[peer];
    send(peer, kNoticeTag, std::as_bytes(std::span(*bytes)), [bytes] {});
  }

  void listen(const std::string& topic, Listener listener) override {
    post([=, this] { notices_.listen(topic, listener); });
  }

  std::unique_ptr<Island> make_island(std::span<const int> ranks) override {
    std::unique_ptr<Island> island;
    on_progress_thread(*this, [&] {
      const Deadline deadline(detector_->timeout_seconds(), "their island");
      island = make_mpi_island(requests_, ranks);
    });
    return island;
  }

  MPI_Comm communicator() const { return world_->communicator(); }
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

  void start(double timeout_seconds) {
    world_ = std::make_unique<MpiWorld>(timeout_seconds);
    requests_.use(world_->communicator());
    check_mpi(MPI_Comm_rank(world_->communicator(), &rank_));
    size_ = count_of(world_->hosts());
    notices_sent_ = std::vector<std::atomic<int>>(size_);
    bytes_sent_ = std::vector<std::atomic<std::int64_t>>(size_);
#ifdef MPIX_CUDA_AWARE_SUPPORT
    takes_device_memory_ = MPIX_Query_cuda_support() == 1;
#endif
    detector_ = std::make_unique<FailureDetector>(*this, world_->hosts());
    detector_->set_timeout(timeout_seconds);
  }

  void finish() {
    cancel_crash_report();
    const Deadline deadline(detector_->timeout_seconds(), "the end");
    if (world_->is_borrowed()) drain_notices();
    requests_.give_up_notices();
    world_.reset();
  }

  /// A heartbeat that nobody has received would otherwise turn up in the process's next job.
  void drain_notices() try {
    const std::vector<int> sent(notices_sent_.begin(), notices_sent_.end());
    int expected = 0;
    check_mpi(MPI_Reduce_scatter_block(sent.data(), &expected, 1, MPI_INT, MPI_SUM, world_->communicator()));
    is_draining_ = true;
    while (notices_received_ < expected || requests_.is_sending()) requests_.poll([](int) {});
  } catch (const std::exception& error) {
    spdlog::error("{}", error.what());
    exit_at_once(kFailureStatus);
  }

  static bool& is_progress_thread() {
    thread_local bool is = false;
    return is;
  }

  void add(const Requests::Channel& channel, Requests::Operation operation) {
    if (is_progress_thread()) {
      requests_.add(channel, std::move(operation));
    } else {
      post([this, channel, queued = std::move(operation)] { requests_.add(channel, queued); });
    }
  }

  void await_notice() {
    receive(Rank{MPI_ANY_SOURCE}, kNoticeTag, std::as_writable_bytes(std::span(notice_)), [this] {
      const auto notice = deserialize<Notice>(notice_);
      await_notice();
      ++notices_received_;
      if (is_draining_) return;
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
    for (double sleep_seconds = 0; !leaving_ || requests_.busy();) {
      const std::vector<Callback> tasks = take_tasks(sleep_seconds);
      for (const Callback& task : tasks) guarded(task);
      bool moved = false;
      guarded([&] { moved = requests_.poll(heard); });
      guarded([&] { detector_->tick(); });
      if (moved && sleep_seconds > 0)
        typical_wait = std::lerp(typical_wait, std::min(quiet.seconds(), kMostSleepSeconds), 0.1);
      if (moved || !tasks.empty()) quiet = {};
      if (moved) {
        sleep_seconds = 0;
      } else if (requests_.busy() || detector_->is_ending()) {
        const double first = std::clamp(typical_wait / 2, kLeastSleepSeconds, kMostFirstSleepSeconds);
        sleep_seconds = std::min(first + (kSleepPerQuietSecond * quiet.seconds()), kMostSleepSeconds);
      } else {
        // MPI may still be writing a small message that it has already reported as sent.
        sleep_seconds = std::min(kMostSleepSeconds + quiet.seconds(), FailureDetector::kTickSeconds);
      }
    }
  }

  int rank_ = 0;
  int size_ = 1;
  std::optional<bool> takes_device_memory_;
  std::vector<std::atomic<std::int64_t>> bytes_sent_;
  std::vector<std::atomic<int>> notices_sent_;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<Callback> tasks_;

  // The progress thread's own.
  std::unique_ptr<MpiWorld> world_;
  Requests requests_;
  int notices_received_ = 0;
  bool is_draining_ = false;
  NoticeRouter notices_;
  std::string notice_ = std::string(62'000, '\0');
  std::unique_ptr<FailureDetector> detector_;
  bool leaving_ = false;

  std::jthread thread_;
};

}  // namespace

std::unique_ptr<Transport> connect_mpi(double timeout_seconds) {
  return std::make_unique<MpiTransport>(timeout_seconds);
}

void flat_mpi_all_reduce(Transport& transport, std::span<float> values) {
  if (transport.size() == 1) return;  // a process that is alone has no MPI
  on_progress_thread(transport, [&] {
    check_mpi(MPI_Allreduce(MPI_IN_PLACE, values.data(), count_of(values), MPI_FLOAT, MPI_SUM,
                            dynamic_cast<MpiTransport&>(transport).communicator()));
  });
}

std::string mpi_version() {
  std::string text(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  return text.substr(0, text.find_first_of(std::string_view(",\n\0", 3)));
}

}  // namespace graft
