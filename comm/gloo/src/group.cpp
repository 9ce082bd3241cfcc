#include "comm/gloo/src/group.hpp"

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <sched.h>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

#include <array>
#include <atomic>
#include <deque>
#include <map>

#include "core/src/util/worker.hpp"

namespace graft {
namespace {

using Group = c10d::ProcessGroupGloo;
using WorkPtr = c10::intrusive_ptr<c10d::Work>;

/// A timeout closes all of a group's connections, so Gloo is never left to notice a failure: Graft does.
constexpr std::chrono::hours kNever(24 * 20);
constexpr std::chrono::seconds kConnectingTime(30);

class RendezvousStore final : public c10d::Store {
 public:
  explicit RendezvousStore(std::shared_ptr<Rendezvous> rendezvous) : rendezvous_(std::move(rendezvous)) {}

  c10::intrusive_ptr<Store> clone() override { return c10::make_intrusive<RendezvousStore>(rendezvous_); }
  void set(const std::string& key, const std::vector<std::uint8_t>& value) override {
    rendezvous_->set(key, {value.begin(), value.end()});
  }
  std::vector<std::uint8_t> get(const std::string& key) override {
    const std::string value = rendezvous_->get(key);
    return {value.begin(), value.end()};
  }

  bool check(const std::vector<std::string>& keys) override {
    return std::ranges::all_of(keys, [&](const std::string& key) { return rendezvous_->has(key); });
  }
  void wait(const std::vector<std::string>& keys) override {
    for (const std::string& key : keys) rendezvous_->get(key);
  }
  void wait(const std::vector<std::string>& keys, const std::chrono::milliseconds& /*timeout*/) override { wait(keys); }

  // Gloo uses none of these.
  std::int64_t add(const std::string& /*key*/, std::int64_t /*value*/) override { refuse(); }
  bool deleteKey(const std::string& /*key*/) override { refuse(); }
  std::int64_t getNumKeys() override { refuse(); }

 private:
  [[noreturn]] static void refuse() { throw std::logic_error("a rendezvous only sets and gets"); }

  std::shared_ptr<Rendezvous> rendezvous_;
};

c10::intrusive_ptr<Group> connect_group(const std::shared_ptr<Rendezvous>& rendezvous, const std::string& address) {
  const auto options = Group::Options::create(kConnectingTime);
  options->devices = {Group::createDeviceForHostname(address)};
  auto group = c10::make_intrusive<Group>(c10::make_intrusive<RendezvousStore>(rendezvous), rendezvous->member(),
                                          rendezvous->members(), options);
  group->setTimeout(kNever);
  return group;
}

template <class T>
std::vector<at::Tensor> as_tensors(std::span<T> values) {
  using Plain = std::remove_const_t<T>;
  const auto type = c10::CppTypeToScalarType<Plain>::value;
  return {values.empty() ? at::empty({0}, type)
                         : at::from_blob(const_cast<Plain*>(values.data()), {std::ssize(values)}, type)};
}

std::span<std::uint8_t> bytes_of(std::span<char> text) {
  return {reinterpret_cast<std::uint8_t*>(text.data()), text.size()};
}

class GlooIsland final : public Island {
 public:
  GlooIsland(const std::shared_ptr<Rendezvous>& rendezvous, const std::string& address)
      : rendezvous_(rendezvous), group_(connect_group(rendezvous, address)) {}

  void reduce(std::span<float> values, int root, Done done) override {
    std::vector<at::Tensor> tensors = as_tensors(values);
    finish({group_->reduce(tensors, {.rootRank = root})}, std::move(done));
  }

  void broadcast(std::span<float> values, int root, Done done) override {
    std::vector<at::Tensor> tensors = as_tensors(values);
    finish({group_->broadcast(tensors, {.rootRank = root})}, std::move(done));
  }

  void all_reduce(std::span<float> values, Done done) override {
    std::vector<at::Tensor> tensors = as_tensors(values);
    finish({group_->allreduce(tensors)}, std::move(done));
  }

  void all_to_all(std::vector<std::span<const float>> out, std::vector<std::span<float>> in, Done done) override {
    std::vector<WorkPtr> works;
    for (int peer = 0; peer < rendezvous_->members(); ++peer) {
      if (auto tensors = as_tensors(in[peer]); !in[peer].empty()) works.push_back(group_->recv(tensors, peer, 0));
      if (auto tensors = as_tensors(out[peer]); !out[peer].empty()) works.push_back(group_->send(tensors, peer, 0));
    }
    finish(std::move(works), std::move(done));
  }

  bool runs_beside_another() const override { return true; }

 private:
  void finish(std::vector<WorkPtr> works, Done done) {
    waiter_.post([this, all = std::move(works), finished = std::move(done)] {
      try {
        for (const WorkPtr& work : all) work->wait();
        finished();
      } catch (const std::exception& error) {
        rendezvous_->fail(std::string("Gloo failed: ") + error.what());
      }
    });
  }

  std::shared_ptr<Rendezvous> rendezvous_;
  c10::intrusive_ptr<Group> group_;
  Worker waiter_;
};

/// Gloo cannot poll, so a thread waits for each peer. It sends a frame only into a receive that has been posted, so
/// enough are posted for all that a peer may have under way.
class Inbox {
 public:
  Inbox(Group& group, int peer, const Plane::Handlers& handlers) : thread_([&, peer] { run(group, peer, handlers); }) {}
  Inbox(const Inbox&) = delete;
  Inbox& operator=(const Inbox&) = delete;

  ~Inbox() {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
    if (awaited_) awaited_->abort();
  }

  void expect(int frames) { frames_ = std::max(frames_.load(), frames); }

 private:
  using Memory = std::array<char, Plane::kMostFrameBytes>;

  struct Slot {
    std::unique_ptr<Memory> memory = std::make_unique_for_overwrite<Memory>();  // a page costs nothing until it is used
    WorkPtr work;
  };

  void run(Group& group, int peer, const Plane::Handlers& handlers) try {
    const auto post = [&](Slot& slot) {
      std::vector<at::Tensor> tensors = as_tensors(bytes_of(*slot.memory));
      slot.work = group.recv(tensors, peer, 0);
    };
    for (;;) {
      // Half are for answers.
      while (std::cmp_less(slots_.size(), 2 * frames_.load())) post(slots_.emplace_back());
      if (!await(slots_.front().work)) return;
      handlers.received(peer, {slots_.front().memory->data(), Plane::kMostFrameBytes});
      post(slots_.emplace_back(std::move(slots_.front())));
      slots_.pop_front();
    }
  } catch (const std::exception&) {
    handlers.broken(peer);
  }

  bool await(const WorkPtr& work) {
    std::unique_lock lock(mutex_);
    if (closing_) return false;
    awaited_ = work;
    lock.unlock();
    return work->wait();
  }

  std::deque<Slot> slots_;  // in the order in which they were posted
  std::atomic<int> frames_ = Plane::kFirstFramesUnderWay;
  std::mutex mutex_;
  WorkPtr awaited_;
  bool closing_ = false;
  std::jthread thread_;
};

/// The threads that start while it lives wait their turn when they wake. On a busy core, Gloo's would otherwise
/// interrupt the running thread for each packet; now they take many at once.
class PatientThreads {
 public:
  PatientThreads() { change(SCHED_OTHER, SCHED_BATCH); }
  PatientThreads(const PatientThreads&) = delete;
  PatientThreads& operator=(const PatientThreads&) = delete;
  ~PatientThreads() { change(SCHED_BATCH, before_); }

 private:
  static void change(int from, int to) {
    const sched_param no_priority{};
    if (sched_getscheduler(0) == from) sched_setscheduler(0, to, &no_priority);
  }

  int before_ = sched_getscheduler(0);
};

class GlooPlane final : public Plane {
 public:
  GlooPlane(const std::shared_ptr<Rendezvous>& rendezvous, const std::string& address, std::span<const int> peers,
            Handlers handlers)
      : group_(connect_group(rendezvous, address)), handlers_(std::move(handlers)) {
    for (const int peer : peers) inboxes_.try_emplace(peer, *group_, peer, handlers_);
  }

  std::shared_ptr<const void> send(int peer, std::string frame) override {
    const auto held = std::make_shared<std::pair<std::string, WorkPtr>>(std::move(frame), nullptr);
    try {
      std::vector<at::Tensor> tensors = as_tensors(bytes_of(held->first));
      held->second = group_->send(tensors, peer, 0);
    } catch (const std::exception&) {
      handlers_.broken(peer);
    }
    return held;
  }

  void expect(int peer, int frames) override { inboxes_.at(peer).expect(frames); }

 private:
  c10::intrusive_ptr<Group> group_;
  Handlers handlers_;
  std::map<int, Inbox> inboxes_;
};

}  // namespace

std::unique_ptr<Island> make_gloo_island(const std::shared_ptr<Rendezvous>& rendezvous, const std::string& address) {
  return std::make_unique<GlooIsland>(rendezvous, address);
}

std::unique_ptr<Plane> make_gloo_plane(const std::shared_ptr<Rendezvous>& rendezvous, const std::string& address,
                                       std::span<const int> peers, Plane::Handlers handlers) {
  const PatientThreads patient;
  return std::make_unique<GlooPlane>(rendezvous, address, peers, std::move(handlers));
}

}  // namespace graft
