#include "comm/gloo/src/torchrun_wire.hpp"

#include <spdlog/fmt/fmt.h>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include <random>
#include <thread>

#include "comm/gloo/src/group.hpp"
#include "comm/src/planes/chosen_network.hpp"
#include "comm/src/planes/frame_wire.hpp"
#include "core/src/cluster/host.hpp"

namespace graft {
namespace {

/// As torch's own groups wait, since a script's ranks may reach a job at different times.
constexpr std::chrono::minutes kPatience(30);

/// It is never closed, since on rank 0 it may serve ranks that are still leaving.
c10d::Store& store_of(const Torchrun& launch) {
  static auto* const store =
      new c10d::TCPStore(launch.store_host, {.port = launch.store_port,
                                             .isServer = launch.rank == 0 && !launch.agent_has_store,
                                             .waitWorkers = false,
                                             .timeout = kPatience,
                                             .multiTenant = true});
  return *store;
}

class StoreRendezvous final : public Rendezvous {
 public:
  StoreRendezvous(c10d::Store& store, std::string prefix, int member, int members)
      : store_(&store), prefix_(std::move(prefix)), member_(member), members_(members) {}

  int member() const override { return member_; }
  int members() const override { return members_; }
  void set(const std::string& key, const std::string& value) override { store_->set(prefix_ + key, value); }
  bool has(const std::string& key) override { return store_->check({prefix_ + key}); }
  std::string get(const std::string& key) override { return store_->get_to_str(prefix_ + key); }
  void fail(const std::string& message) override { throw std::runtime_error(message); }

 private:
  c10d::Store* store_;
  std::string prefix_;
  int member_;
  int members_;
};

/// The store outlives jobs and restarts, and nothing that torchrun tells is new in each of them. So rank 0 draws a
/// prefix for this job's keys. It hands that to whichever random name each rank has left last, until all have come.
std::string agree_on_prefix(Rendezvous& all) {
  std::random_device device;
  const std::string own = fmt::format("{:x}-{:x}-{:x}", device(), device(), device());
  if (all.member() != 0) {
    all.set(fmt::format("name {}", all.member()), own);
    const std::string agreed = all.get("prefix for " + own);
    all.set(fmt::format("{} has {}", all.member(), agreed), "yes");
    return "graft/" + agreed + "/";
  }
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  for (int rank = 1; rank < all.members(); ++rank) {
    for (; !all.has(fmt::format("{} has {}", rank, own)); std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
      if (std::chrono::steady_clock::now() > deadline)
        throw std::runtime_error(fmt::format("rank {} has not come to this job; let all ranks start it", rank));
      all.set("prefix for " + all.get(fmt::format("name {}", rank)), own);
    }
  }
  return "graft/" + own + "/";
}

}  // namespace

std::unique_ptr<Wire> connect_through_store(const Torchrun& launch) {
  c10d::Store& store = store_of(launch);
  StoreRendezvous arriving(store, "graft/", launch.rank, launch.size);
  const auto all = std::make_shared<StoreRendezvous>(store, agree_on_prefix(arriving), launch.rank, launch.size);
  const std::string address = choose_address(*all);
  keep_nccl_to(address);
  const auto connect = [&](std::span<const int> peers, Plane::Handlers handlers) {
    return make_gloo_plane(all, address, peers, std::move(handlers));
  };
  return std::make_unique<FrameWire>(Rank{launch.rank}, exchange(*all, "host", inspect_host().name), connect);
}

}  // namespace graft
