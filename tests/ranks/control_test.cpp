#include <gmock/gmock.h>

#include <chrono>
#include <thread>

#include "comm/src/transport/control.hpp"
#include "tests/ranks/world.hpp"

namespace graft::test {
namespace {

TEST(Control, MessagesOfAnyLengthArriveWhole) {
  for (const int length : {0, 1, 1007, 1008, 1009, 1016, 1017, 33'784, 5'000'000}) {
    const auto message_of = [&](int rank) {
      return std::string(length, static_cast<char>('a' + rank)).append(rank, '.');
    };
    const std::vector<std::string> all = all_gather(world(), message_of(world().rank()));
    for (int rank = 0; rank < world().size(); ++rank) EXPECT_TRUE(all[rank] == message_of(rank));
  }
}

TEST(Control, BadInputOnOneRankIsAnErrorOnAll) {
  const auto fail_on_last = [] {
    agree(world(), [] {
      if (world().rank() == world().size() - 1) throw InputError("no such file");
    });
  };
  EXPECT_THAT(fail_on_last, testing::ThrowsMessage<AgreedError>(testing::HasSubstr("no such file")));
}

TEST(Control, ABusyRankIsNotTakenForDead) {
  world().set_timeout(1);
  if (world().rank() == 0) std::this_thread::sleep_for(std::chrono::milliseconds(2500));
  EXPECT_EQ(all_gather(world(), 1).size(), world().size());
  world().set_timeout(60);
}

}  // namespace
}  // namespace graft::test
