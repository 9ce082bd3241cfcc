#include <gmock/gmock.h>

#include <algorithm>
#include <latch>
#include <map>
#include <numeric>

#include <graft/gloo/gloo.hpp>

#include "comm/src/planes/nics.hpp"
#include "comm/src/planes/planes.hpp"
#include "comm/src/transport/control.hpp"
#include "core/src/util/stopwatch.hpp"
#include "tests/ranks/world.hpp"
#include "tests/support/random_plans.hpp"

namespace graft::test {
namespace {

/// What has been done to a plane's cable on this rank.
struct Cable {
  std::atomic<bool> cut = false;     // frames that this rank sends wait, as in TCP
  std::atomic<bool> broken = false;  // they are lost, until the plane is connected again
  std::atomic<std::int64_t> bytes = 0;
  std::atomic<int> connections = 0;
};

/// A plane whose frames travel as the world's notices, in pieces, with an empty one after the last.
class MockPlane final : public Plane {
 public:
  MockPlane(Cable& cable, std::string topic, Handlers handlers)
      : cable_(&cable), topic_(std::move(topic)), handlers_(std::move(handlers)) {
    cable.broken = false;
    world().listen(topic_, [received = handlers_.received, frames = std::map<int, std::string>()](
                               int peer, const std::string& piece) mutable {
      frames[peer] += piece;
      if (piece.empty()) received(peer, std::exchange(frames[peer], {}));
    });
  }
  MockPlane(const MockPlane&) = delete;
  MockPlane& operator=(const MockPlane&) = delete;
  ~MockPlane() override { world().listen(topic_, {}); }

  std::shared_ptr<const void> send(int peer, std::string frame) override {
    if (cable_->broken) {
      handlers_.broken(peer);
      return nullptr;
    }
    cable_->bytes += std::ssize(frame);
    waiting_.emplace_back(peer, std::move(frame));
    if (!cable_->cut) flush();
    return nullptr;
  }

  void flush() {
    for (const auto& [peer, frame] : std::exchange(waiting_, {})) {
      for (std::size_t first = 0; first < frame.size(); first += kChunkBytes)
        world().notify(Rank{peer}, topic_, frame.substr(first, kChunkBytes));
      world().notify(Rank{peer}, topic_, "");
    }
  }

 private:
  Cable* cable_;
  std::string topic_;
  Handlers handlers_;
  std::vector<std::pair<int, std::string>> waiting_;
};

/// Every rank sends every other three messages, and checks what it gets. `meanwhile` runs when all have been started.
void exchange(Transport& transport, const std::function<void()>& meanwhile = [] {}) {
  const auto message = [](int from, int to, int index) {
    std::vector<int> values(std::array{0, 5, 150'001}[index]);
    std::iota(values.begin(), values.end(), (1000 * from) + (10 * to) + index);
    return values;
  };
  const int rank = transport.rank();
  const int tag = transport.reserve_tags(1);
  const auto pending = std::make_shared<std::latch>(6 * (transport.size() - 1));
  std::map<std::pair<int, int>, std::array<std::vector<int>, 2>> buffers;
  for (const int peer : other_ranks(std::array{rank}, transport.size())) {
    for (int index = 0; index < 3; ++index) {
      auto& [out, in] = buffers[{peer, index}] = {message(rank, peer, index), message(-1, -1, index)};
      transport.send(Rank{peer}, tag, std::as_bytes(std::span(out)), [pending] { pending->count_down(); });
      transport.receive(Rank{peer}, tag, std::as_writable_bytes(std::span(in)), [pending] { pending->count_down(); });
    }
  }
  meanwhile();
  pending->wait();
  for (const auto& [key, both] : buffers) EXPECT_TRUE(both[1] == message(key.first, rank, key.second));
}

PlaneOptions two_planes(std::vector<std::string> addresses, PlaneFactory factory) {
  PlaneOptions options{{"first", "second"}, std::move(addresses), {}, kDefaultTimeoutSeconds, std::move(factory)};
  // From three ranks on, the last two share a host.
  for (int rank = 0; rank < world().size(); ++rank)
    options.hosts.push_back(std::to_string(std::min(rank, std::max(1, world().size() - 2))));
  return options;
}

class MockPlanes : public testing::Test {
 protected:
  void SetUp() override {
    if (world().size() == 1) GTEST_SKIP();
  }

  Cable& cable(int plane) { return cables_[plane]; }
  Transport& transport() { return transport_; }

  void heal(int plane) {
    on_progress_thread(world(), [&] {
      cables_[plane].cut = false;
      planes_[plane]->flush();
    });
  }

  /// Exchanges until this plane carries a message's worth on every rank.
  bool comes_back(int plane) {
    for (const Stopwatch watch; all_gather(world(), watch.seconds()).front() < 30;) {
      const std::int64_t before = cable(plane).bytes;
      exchange(transport());
      if (std::ranges::min(all_gather(world(), cable(plane).bytes - before)) > kChunkBytes) return true;
    }
    return false;
  }

 private:
  std::array<Cable, 2> cables_;
  std::array<MockPlane*, 2> planes_{};
  std::string topic_ = world().new_topic();
  PlaneTransport transport_{
      world(), two_planes({"0", "1"}, [this](const auto&, const std::string& address, auto, Plane::Handlers handlers) {
        const int plane = std::stoi(address);
        auto made = std::make_unique<MockPlane>(
            cables_[plane], topic_ + address + std::to_string(++cables_[plane].connections), std::move(handlers));
        planes_[plane] = made.get();
        return made;
      })};
};

TEST_F(MockPlanes, OneDirectionFailsInMidTransferAndHeals) {
  exchange(transport(), [&] { cable(1).cut = world().rank() == 0; });
  exchange(transport());
  exchange(transport());
  heal(1);
  EXPECT_TRUE(comes_back(1));
  EXPECT_EQ(cable(1).connections, 1);
}

TEST_F(MockPlanes, ABrokenConnectionIsMadeAnew) {
  cable(0).broken = world().rank() == 1;
  exchange(transport());
  EXPECT_TRUE(comes_back(0));
  EXPECT_EQ(cable(0).connections, 2);
}

TEST(GlooPlanes, CarryMessagesOfAnySizeInOrder) {
  register_gloo();
  PlaneTransport transport(world(), two_planes({"127.0.0.1", "127.0.0.2"}, {}));
  for (int plane = -1; plane < 2; ++plane) {
    transport.use_only(plane);
    exchange(transport);
  }
}

TEST(Nics, AreFoundByNameOrSubnet) {
  EXPECT_EQ(address_on("lo"), "127.0.0.1");
  EXPECT_EQ(address_on("127.0.0.0/8"), "127.0.0.1");
  for (const char* plane : {"nowhere0", "203.0.113.0/24", "127.0.0.0/33", "x/8"})
    EXPECT_THROW(address_on(plane), InputError);
}

}  // namespace
}  // namespace graft::test
