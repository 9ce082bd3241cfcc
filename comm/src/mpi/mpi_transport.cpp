#include <mpi.h>
#include <spdlog/spdlog.h>
#include <sys/prctl.h>
#include <unistd.h>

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

/// Ends the process unless it is destroyed in time. It guards MPI's calls that block, in which no FailureDetector runs.
class Deadline {
 public:
  Deadline(double seconds, const char* phase)
      : thread_([=](const std::stop_token& stop) {
          // Other ranks give the first the time to speak for all.
          const char* rank = secure_getenv("PMIX_RANK");
          const double wait = seconds + std::min(4.0, parse_number(rank == nullptr ? "0" : rank).value_or(0));
          std::mutex mutex;
          std::unique_lock lock(mutex);
          std::condition_variable_any().wait_for(lock, stop, std::chrono::duration<double>(wait), [] { return false; });
          if (stop.stop_requested()) return;
          spdlog::error("not all ranks came to {} within {} s; check the hosts, or raise comm.timeout_seconds", phase,
                        seconds);
          release_launcher();
          exit_at_once(kFailureStatus);
        }) {}

 private:
  std::jthread thread_;
};

void prepare_start() {
  if (secure_getenv("PMIX_RANK") != nullptr) start_crash_reporter();
  // Open MPI aborts a rank whose peer's socket closes. The delay lets the launcher name the peer instead.
  setenv("OMPI_MCA_opal_abort_delay", "3", 0);  // NOLINT(concurrency-mt-unsafe): Graft has started no thread yet
}

/// Returns every rank's host.
std::vector<std::string> start_mpi(double timeout_seconds) {
  constexpr double kLeastStartSeconds = 20;
  const Deadline deadline(std::max(kLeastStartSeconds, timeout_seconds), "the start");
  int provided = 0;
  int size = 0;
  check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided));
  if (provided < MPI_THREAD_FUNNELED) throw std::runtime_error("this MPI lacks MPI_THREAD_FUNNELED, which Graft needs");
  check_mpi(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  check_mpi(MPI_Comm_size(MPI_COMM_WORLD, &size));
  using Name = std::array<char, 80>;
  Name own{};
  gethostname(own.data(), own.size() - 1);
  std::vector<Name> names(size);
  check_mpi(MPI_Allgather(own.data(), sizeof own, MPI_BYTE, names.data(), sizeof own, MPI_BYTE, MPI_COMM_WORLD));
  std::vector<std::string> hosts(size);
  std::ranges::transform(names, hosts.begin(), [](const Name& name) { return name.data(); });
  return hosts;
}

/// MPI moves messages only inside its calls, and spins in those that wait. So a thread polls it, and sleeps in between
/// for a time that grows with the time since anything happened.
class MpiTransport final : public Transport {
 public:
  explicit MpiTransport(double timeout_seconds) {
    prepare_start();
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

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void send(int peer, int tag, std::span<const std::byte> bytes, Callback done) override {
    if (tag >= kFirstFreeTag) bytes_sent_[peer] += std::ssize(bytes);
    add({peer, tag, true}, {bytes.data(), nullptr, count_of(bytes), std::move(done)});
  }

  void receive(int peer, int tag, std::span<std::byte> bytes, Callback done) override {
    add({peer, tag, false}, {nullptr, bytes.data(), count_of(bytes), std::move(done)});
  }

  void post(Callback task) override {
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(std::move(task));
    wake_.notify_one();
  }

  void notify(int peer, const std::string& topic, const std::string& text) override {
    const auto bytes = std::make_shared<std::string>(serialize(Notice{rank_, topic, text}));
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
      island = make_mpi_island(requests_, ranks);
    });
    return island;
  }

  bool takes_device_memory() const override { return takes_device_memory_; }
  std::int64_t bytes_sent(int peer) const override { return bytes_sent_[peer]; }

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
    std::vector<std::string> hosts = start_mpi(timeout_seconds);
    check_mpi(MPI_Comm_rank(MPI_COMM_WORLD, &rank_));
    size_ = count_of(hosts);
    bytes_sent_ = std::vector<std::atomic<std::int64_t>>(size_);
#ifdef MPIX_CUDA_AWARE_SUPPORT
    takes_device_memory_ = MPIX_Query_cuda_support() == 1;
#endif
    detector_ = std::make_unique<FailureDetector>(*this, std::move(hosts));
    detector_->set_timeout(timeout_seconds);
  }

  void finish() {
    cancel_crash_report();
    const Deadline deadline(detector_->timeout_seconds(), "the end");
    requests_.give_up_notices();
    MPI_Finalize();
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
    receive(MPI_ANY_SOURCE, kNoticeTag, std::as_writable_bytes(std::span(notice_)), [this] {
      const auto notice = deserialize<Notice>(notice_);
      await_notice();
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
  bool takes_device_memory_ = false;
  std::vector<std::atomic<std::int64_t>> bytes_sent_;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<Callback> tasks_;

  // The progress thread's own.
  Requests requests_;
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
  on_progress_thread(transport, [&] {
    check_mpi(MPI_Allreduce(MPI_IN_PLACE, values.data(), count_of(values), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD));
  });
}

std::string mpi_version() {
  std::string text(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  return text.substr(0, text.find_first_of(std::string_view(",\n\0", 3)));
}

}  // namespace graft
