#include <gtest/gtest.h>

#include <deque>
#include <future>
#include <list>
#include <mutex>
#include <thread>

#include "comm/src/progress/wire_transport.hpp"
#include "comm/src/transport/control.hpp"

/// The progress thread, notices and failure detection, on a wire that is not MPI's.
namespace graft::test {
namespace {

struct Letter {
  int from = 0;
  int to = 0;
  int tag = 0;
  std::vector<std::byte> bytes;
};

struct Post {
  std::mutex mutex;
  std::list<Letter> letters;
  int cut_off = -1;  // the rank whose letters are lost
};

class MemoryWire final : public Wire {
 public:
  MemoryWire(Post& post, int rank, int size) : post_(&post), rank_(rank), hosts_(size, "memory") {}

  Rank rank() const override { return Rank{rank_}; }
  const std::vector<std::string>& hosts() const override { return hosts_; }

  void send(Rank peer, int tag, std::span<const std::byte> bytes, Transport::Callback done) override {
    const std::scoped_lock lock(post_->mutex);
    if (rank_ != post_->cut_off) post_->letters.push_back({rank_, peer, tag, {bytes.begin(), bytes.end()}});
    completed_.push_back(std::move(done));
  }

  void receive(Rank peer, int tag, std::span<std::byte> bytes, Transport::Callback done) override {
    awaited_.push_back({peer, tag, bytes, std::move(done)});
  }

  bool poll(const std::function<void(int)>& heard) override {
    for (const int peer : take_letters()) heard(peer);
    const std::vector<Transport::Callback> completed = std::exchange(completed_, {});
    for (const Transport::Callback& done : completed) done();
    return !completed.empty();
  }

  bool is_busy() const override { return !completed_.empty() || awaited_.size() > 1; }  // one awaits a notice
  void close() override {}
  std::unique_ptr<Island> make_island(std::span<const int> /*ranks*/) override { return nullptr; }

 private:
  struct Awaited {
    Rank peer;
    int tag;
    std::span<std::byte> bytes;
    Transport::Callback done;
  };

  /// Returns their senders.
  std::vector<int> take_letters() {
    const std::scoped_lock lock(post_->mutex);
    std::vector<int> senders;
    awaited_.remove_if([&](Awaited& awaited) {
      const auto letter = std::ranges::find_if(post_->letters, [&](const Letter& one) {
        return one.to == rank_ && one.tag == awaited.tag && (awaited.peer == kAnyPeer || awaited.peer == one.from);
      });
      if (letter == post_->letters.end()) return false;
      std::ranges::copy(letter->bytes, awaited.bytes.begin());
      senders.push_back(letter->from);
      completed_.push_back(std::move(awaited.done));
      post_->letters.erase(letter);
      return true;
    });
    return senders;
  }

  Post* post_;
  int rank_;
  std::vector<std::string> hosts_;
  std::list<Awaited> awaited_;
  std::vector<Transport::Callback> completed_;
};

void on_ranks(Post& post, int size, double timeout_seconds, const std::function<void(Transport&)>& work) {
  std::deque<std::jthread> ranks;
  for (int rank = 0; rank < size; ++rank) {
    ranks.emplace_back([&, rank] {
      work(*make_wire_transport([&] { return std::make_unique<MemoryWire>(post, rank, size); }, timeout_seconds));
    });
  }
}

TEST(AnyWire, CarriesMessagesAndNotices) {
  Post post;
  on_ranks(post, 3, kDefaultTimeoutSeconds, [](Transport& transport) {
    EXPECT_EQ(all_gather(transport, 10 * transport.rank()), (std::vector{0, 10, 20}));

    const auto notice = std::make_shared<std::promise<std::string>>();
    transport.notify(Rank{(transport.rank() + 1) % 3}, "greeting", std::to_string(transport.rank()));
    transport.listen("greeting", [notice](Rank, const std::string& text) { notice->set_value(text); });
    EXPECT_EQ(notice->get_future().get(), std::to_string((transport.rank() + 2) % 3));
  });
}

TEST(AnyWireDeathTest, EndsTheJobWhenARankIsCutOff) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  Post post{.cut_off = 2};
  EXPECT_EXIT(on_ranks(post, 3, 1, barrier), testing::ExitedWithCode(kFailureStatus), "");
}

}  // namespace
}  // namespace graft::test
