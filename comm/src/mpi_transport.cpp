#include <mpi.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include <graft/comm/control.hpp>
#include <graft/comm/transport.hpp>
#include <graft/core/ids.hpp>
#include <graft/core/stopwatch.hpp>

namespace graft {
namespace {

void check(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw std::runtime_error(std::string("MPI failed: ") + text.data());
}

/// The sends and receives under way. Only the progress thread touches it.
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

  explicit Requests(MPI_Comm communicator) : communicator_(communicator) {}

  void add(const Channel& channel, Operation operation) {
    queues_[channel].waiting.push_back(std::move(operation));
    busy_ += channel.tag == Transport::kHeartbeatTag ? 0 : 1;
    start_waiting(channel);
  }

  /// Whether anything but a heartbeat is under way.
  bool busy() const { return busy_ > 0; }

  /// Lets MPI work, and runs the callbacks of what it completed. `heard(peer)` is called for each arrival.
  bool poll(const auto& heard) {
    int count = 0;
    completed_.resize(requests_.size());
    // The second call sees what the progress made inside the first has completed.
    for (int call = 0; call < 2 && count == 0; ++call) {
      check(MPI_Testsome(count_of(requests_), requests_.data(), &count, completed_.data(), MPI_STATUSES_IGNORE));
    }
    if (count <= 0) return false;
    std::vector<Active> finished;
    std::size_t kept = 0;
    for (std::size_t i = 0; i < requests_.size(); ++i) {
      if (requests_[i] == MPI_REQUEST_NULL) {
        finished.push_back(std::move(active_[i]));
      } else if (kept++ != i) {
        requests_[kept - 1] = requests_[i];
        active_[kept - 1] = std::move(active_[i]);
      }
    }
    requests_.resize(kept);
    active_.resize(kept);
    for (const Active& active : finished) {
      busy_ -= active.channel.tag == Transport::kHeartbeatTag ? 0 : 1;
      --queues_[active.channel].started;
      start_waiting(active.channel);
      if (!active.channel.sending) heard(active.channel.peer);
      active.done();
    }
    return true;
  }

 private:
  struct Queue {
    std::deque<Operation> waiting;
    int started = 0;
  };
  struct Active {
    Channel channel{};
    Transport::Callback done;
  };

  void start_waiting(const Channel& channel) {
    Queue& queue = queues_[channel];
    for (; queue.started < Transport::kWindow && !queue.waiting.empty(); ++queue.started, queue.waiting.pop_front()) {
      Operation& next = queue.waiting.front();
      MPI_Request* request = &requests_.emplace_back();
      check(channel.sending
                ? MPI_Isend(next.from, next.bytes, MPI_BYTE, channel.peer, channel.tag, communicator_, request)
                : MPI_Irecv(next.into, next.bytes, MPI_BYTE, channel.peer, channel.tag, communicator_, request));
      active_.push_back({channel, std::move(next.done)});
    }
    if (queue.started == 0) queues_.erase(channel);
  }

  MPI_Comm communicator_;
  std::map<Channel, Queue> queues_;
  std::vector<MPI_Request> requests_;
  std::vector<Active> active_;  // beside requests_
  std::vector<int> completed_;
  std::int64_t busy_ = 0;
};

MPI_Comm start_mpi() {
  int provided = 0;
  check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided));
  if (provided < MPI_THREAD_SERIALIZED)
    throw std::runtime_error("this MPI lacks MPI_THREAD_SERIALIZED, which Graft needs");
  check(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  return MPI_COMM_WORLD;
}

/// MPI moves messages only inside its calls, and spins in those that wait. So a thread polls it, and sleeps in between
/// for a time that grows with the time since anything happened.
///
/// The ranks also form a ring in which each sends a heartbeat to the next, and watches the one before.
class MpiTransport final : public Transport {
 public:
  MpiTransport() : requests_(start_mpi()) {
    check(MPI_Comm_rank(MPI_COMM_WORLD, &rank_));
    check(MPI_Comm_size(MPI_COMM_WORLD, &size_));
    bytes_sent_ = std::vector<std::atomic<std::int64_t>>(size_);
    thread_ = std::thread([this] { run(); });
  }
  MpiTransport(const MpiTransport&) = delete;
  MpiTransport& operator=(const MpiTransport&) = delete;
  ~MpiTransport() override {
    post([this] {
      leaving_ = true;
      beat(kFarewell);
    });
    thread_.join();
    MPI_Finalize();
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
    {
      const std::scoped_lock lock(mutex_);
      tasks_.push_back(std::move(task));
    }
    wake_.notify_one();
  }

  std::int64_t bytes_sent(int peer) const override { return bytes_sent_[peer]; }
  void set_timeout(double seconds) override {
    post([this, seconds] { timeout_seconds_ = seconds; });
  }
  [[noreturn]] void abort(int status) override {
    // From the progress thread, as all MPI calls are; unless that thread is stuck.
    if (!on_progress_thread()) {
      post([this, status] { abort(status); });
      std::this_thread::sleep_for(std::chrono::seconds(5));
    } else if (size_ > 1) {
      MPI_Abort(MPI_COMM_WORLD, status);
    }
    std::_Exit(status);
  }

 private:
  static constexpr std::byte kAlive{0};
  static constexpr std::byte kFarewell{1};
  static constexpr double kLeastSleepSeconds = 10e-6;
  static constexpr double kMostSleepSeconds = 2e-3;
  static constexpr double kSleepPerQuietSecond = 0.25;

  static bool& on_progress_thread() {
    thread_local bool is_progress_thread = false;
    return is_progress_thread;
  }
  int watched() const { return (rank_ + size_ - 1) % size_; }
  bool may_stop() const { return leaving_ && watched_has_left_ && beats_under_way_ == 0 && !requests_.busy(); }
  double beat_seconds() const { return std::min(1.0, timeout_seconds_ / 8); }

  void add(const Requests::Channel& channel, Requests::Operation operation) {
    if (on_progress_thread()) {
      requests_.add(channel, std::move(operation));
    } else {
      post([this, channel, queued = std::move(operation)] { requests_.add(channel, queued); });
    }
  }

  void beat(const std::byte& message) {
    ++beats_under_way_;
    send((rank_ + 1) % size_, kHeartbeatTag, {&message, 1}, [this] { --beats_under_way_; });
  }

  void listen() {
    receive(watched(), kHeartbeatTag, {&heard_, 1}, [this] {
      watched_has_left_ = heard_ == kFarewell;
      if (!watched_has_left_) listen();
    });
  }

  void keep_watch() {
    if (since_beat_.seconds() < beat_seconds()) return;
    since_beat_ = {};
    if (!leaving_) beat(kAlive);
    // Counting beats and not the clock, a job that was suspended as a whole does not give up when it is continued.
    silent_seconds_ += beat_seconds();
    if (size_ > 1 && !watched_has_left_ && silent_seconds_ > timeout_seconds_) {
      throw std::runtime_error(
          fmt::format("rank {} has not answered for {} s; check its host and links, or raise comm.timeout_seconds",
                      watched(), timeout_seconds_));
    }
  }

  std::vector<Callback> take_tasks(double sleep_seconds) {
    std::unique_lock lock(mutex_);
    if (sleep_seconds > 0)
      wake_.wait_for(lock, std::chrono::duration<double>(sleep_seconds), [&] { return !tasks_.empty(); });
    return std::exchange(tasks_, {});
  }

  void run() try {
    on_progress_thread() = true;
    listen();
    Stopwatch quiet;
    for (double sleep_seconds = 0; !may_stop();) {
      const std::vector<Callback> tasks = take_tasks(sleep_seconds);
      for (const Callback& task : tasks) task();
      const bool moved = requests_.poll([&](int peer) {
        if (peer == watched()) silent_seconds_ = 0;
      });
      keep_watch();
      if (moved || !tasks.empty()) quiet = {};
      if (moved) {
        sleep_seconds = 0;
      } else if (requests_.busy() || leaving_) {
        sleep_seconds = std::clamp(kSleepPerQuietSecond * quiet.seconds(), kLeastSleepSeconds, kMostSleepSeconds);
      } else {
        // MPI may still be writing a small message that it has already reported as sent.
        sleep_seconds = std::min(kMostSleepSeconds + quiet.seconds(), beat_seconds() / 4);
      }
    }
  } catch (const std::exception& error) {
    spdlog::error("rank {}: {}", rank_, error.what());
    abort(kFailureStatus);
  }

  int rank_ = 0;
  int size_ = 1;
  std::vector<std::atomic<std::int64_t>> bytes_sent_;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<Callback> tasks_;

  // The progress thread's own.
  Requests requests_;
  double timeout_seconds_ = 60;
  double silent_seconds_ = 0;
  Stopwatch since_beat_;
  int beats_under_way_ = 0;
  std::byte heard_ = kAlive;
  bool leaving_ = false;
  bool watched_has_left_ = false;

  std::thread thread_;
};

}  // namespace

std::string mpi_version() {
  std::string text(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  return text.substr(0, text.find_first_of(std::string_view(",\n\0", 3)));
}

std::unique_ptr<Transport> connect_mpi() { return std::make_unique<MpiTransport>(); }

}  // namespace graft
