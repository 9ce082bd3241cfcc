#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <deque>

#include "comm/src/planes/peer_lanes.hpp"
#include "tests/support/reference.hpp"

namespace graft::test {
namespace {

constexpr double kRoundTripSeconds = 0.002;

/// Keeps the window full on a link of this rate, and returns how long its bytes then take.
double settle(LaneWindow& window, double bytes_per_second) {
  const auto seconds = [&] { return static_cast<double>(window.bytes()) / bytes_per_second; };
  window.learn(0, kRoundTripSeconds);
  for (int frame = 0; frame < 40; ++frame) window.learn(window.bytes(), std::max(kRoundTripSeconds, seconds()));
  return seconds();
}

TEST(LaneWindow, FollowsTheRateUpAndDown) {
  LaneWindow window;
  for (const double rate : {1e6, 1e9, 5e6})
    EXPECT_NEAR(settle(window, rate), kRoundTripSeconds + LaneWindow::kQueueSeconds, 0.005);
  settle(window, 1e3);
  EXPECT_EQ(window.bytes(), LaneWindow::kLeastBytes);
}

TEST(LaneWindow, HasFramesForTwiceWhatTheWireHolds) {
  for (const double round_trip : {1e-4, 0.02, 0.16}) {
    for (const double rate : {1e6, 1e8, 1e9}) {
      LaneWindow window;
      window.learn(0, round_trip);
      for (int frame = 0; frame < 60; ++frame)
        window.learn(window.bytes(), std::max(round_trip, static_cast<double>(window.bytes()) / rate));
      EXPECT_NEAR(window.frames() - Plane::kFirstFramesUnderWay, 2 * rate * round_trip / Plane::kMostFrameBytes, 1.5);
    }
  }
}

TEST(LaneWindow, SmallMessagesSayNothingOfTheRate) {
  LaneWindow window;
  settle(window, 1e6);
  const std::int64_t before = window.bytes();
  for (int frame = 0; frame < 1000; ++frame) window.learn(100, kRoundTripSeconds);
  EXPECT_EQ(window.bytes(), before);
}

/// A sender and a receiver on two planes, whose frames move when the test says.
class Lanes : public testing::TestWithParam<int> {
 protected:
  void send(int size) {
    std::string& out = sent_.emplace_back(size, ' ');
    std::ranges::generate(out, [&] { return static_cast<char>(random_()); });
    const int tag = draw(random_, 0, 2);
    pending_ += 2;
    ends_[0].send(tag, std::as_bytes(std::span(out)), [this] { --pending_; });
    ends_[1].receive(tag, std::as_writable_bytes(std::span(received_.emplace_back(size, ' '))), [this] { --pending_; });
  }

  /// In a random order, on the first so many planes, until none is left or `most` have moved.
  void move_frames(int planes, int most = 1'000'000) {
    const auto has_frames = [&](int plane) { return !wires_[0][plane].empty() || !wires_[1][plane].empty(); };
    while (most > 0 && (has_frames(0) || has_frames(planes - 1))) {
      const int from = draw(random_, 0, 1);
      const int plane = draw(random_, 0, planes - 1);
      if (wires_[from][plane].empty()) continue;
      ends_[1 - from].on_frame(plane, deserialize<Frame>(wires_[from][plane].front()));
      wires_[from][plane].pop_front();
      --most;
    }
  }

  /// A frame from the receiver that acknowledges nothing, as when its answer is queued behind its own rows.
  void hear_without_answer(int plane) { ends_[0].on_frame(plane, {}); }

  /// What is on its wires is lost.
  void reconnect(int plane) {
    for (auto& from : wires_) from[plane].clear();
    for (PeerLanes& end : ends_) end.on_reconnected(plane);
  }

  void let_time_pass() {
    ends_[0].tick();
    ends_[0].on_alive();
  }

  bool has_all_arrived() const { return pending_ == 0 && ends_[0].is_idle() && sent_ == received_; }
  int alarms() const { return alarms_; }
  int frames() const { return frames_; }
  Random& random() { return random_; }

 private:
  PeerLanes make_end(int from) {
    const auto transmit = [this, from](int plane, std::string frame) {
      EXPECT_LE(std::ssize(frame), Plane::kMostFrameBytes);
      ++frames_;
      wires_[from][plane].push_back(std::move(frame));
      return nullptr;
    };
    return {2, {transmit, [] {}, [this](int, bool down) { alarms_ += down ? 1 : 0; }, [](int, int) {}}};
  }

  Random random_{static_cast<std::uint64_t>(GetParam())};
  std::array<std::array<std::deque<std::string>, 2>, 2> wires_;
  std::array<PeerLanes, 2> ends_{make_end(0), make_end(1)};
  std::deque<std::string> sent_;
  std::deque<std::string> received_;
  int pending_ = 0;
  int frames_ = 0;
  int alarms_ = 0;
};

INSTANTIATE_TEST_SUITE_P(, Lanes, testing::Range(0, 6));

TEST_P(Lanes, ManySmallMessagesShareFramesThatNeverOverflow) {
  constexpr int kMessages = 40'000;
  send(4'000'000);  // it opens the windows
  for (int message = 0; message < kMessages; ++message) send(draw(random(), 0, GetParam()));
  move_frames(2);
  EXPECT_TRUE(has_all_arrived());
  EXPECT_LT(frames(), kMessages / 50);
}

TEST_P(Lanes, ALaneThatStillDeliversIsNotDown) {
  send(1'000'000);
  for (int tick = 0; tick < 200; ++tick) {
    if (tick % (5 + GetParam()) == 0) hear_without_answer(0);
    let_time_pass();
  }
  EXPECT_EQ(alarms(), 1);  // of the other, silent lane
}

TEST_P(Lanes, NothingIsLostWithAConnection) {
  for (int round = 0; round < 20; ++round) {
    send(draw(random(), 0, 1'000'000));
    move_frames(2, draw(random(), 0, 10));
    reconnect(draw(random(), 0, 1));
  }
  move_frames(2);
  EXPECT_TRUE(has_all_arrived());
}

TEST_P(Lanes, WhatAStalledPlaneHoldsGoesAgainAndItsLateCopiesAreDropped) {
  for (const int stalled_ticks : {100, draw(random(), 10, 20)}) {
    for (int message = 0; message < 40; ++message) send(draw(random(), 0, chance(random(), 0.5) ? 9 : 300'000));
    move_frames(2, draw(random(), 0, 20));
    for (int tick = 0; tick < stalled_ticks; ++tick) {
      move_frames(1, stalled_ticks == 100 ? 1000 : 2);
      let_time_pass();
    }
    EXPECT_TRUE(stalled_ticks < 100 || has_all_arrived());
    move_frames(2);
    EXPECT_TRUE(has_all_arrived());
  }
}

}  // namespace
}  // namespace graft::test
