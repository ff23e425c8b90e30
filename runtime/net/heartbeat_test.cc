#include "tensord/runtime/net/heartbeat.h"

#include "gtest/gtest.h"
#include "tensord/runtime/core/fault_options.h"

namespace tensord {
namespace {

using Action = Heartbeat::Action;

class HeartbeatTest : public testing::Test {
 protected:
  // The number of the first beat that gives `action`, or 0 if none of 1,000 does.
  int BeatsUntil(Action action, bool is_awaited) {
    for (int beat = 1; beat <= 1000; ++beat) {
      if (heartbeat_.Beat(traffic_, is_awaited) == action) return beat;
    }
    return 0;
  }

  Heartbeat heartbeat_{absl::Seconds(30)};
  Heartbeat::Traffic traffic_;
};

TEST_F(HeartbeatTest, AnAwaitedPeerIsPingedAndHasTheWholeTimeoutToAnswer) {
  EXPECT_EQ(BeatsUntil(Action::kPing, true), 1);
  EXPECT_EQ(BeatsUntil(Action::kGiveUp, true), kHeartbeatsPerTimeout);
}

TEST_F(HeartbeatTest, AnyByteBeginsTheCountAgain) {
  for (int beat = 0; beat < kHeartbeatsPerTimeout; ++beat) heartbeat_.Beat(traffic_, true);
  EXPECT_EQ(heartbeat_.silent_beats(0), kHeartbeatsPerTimeout);
  traffic_.received = 1;
  EXPECT_EQ(heartbeat_.silent_beats(1), 0);
  EXPECT_EQ(BeatsUntil(Action::kGiveUp, true), kHeartbeatsPerTimeout + 2);
}

TEST_F(HeartbeatTest, AnIdlePeerIsNeitherPingedNorGivenUp) {
  EXPECT_EQ(BeatsUntil(Action::kPing, false), 0);
  EXPECT_EQ(BeatsUntil(Action::kGiveUp, false), 0);
}

TEST(HeartbeatWithoutTimeoutTest, NeverGivesUp) {
  Heartbeat heartbeat(absl::InfiniteDuration());
  for (int beat = 0; beat < 100; ++beat) EXPECT_NE(heartbeat.Beat({}, true), Action::kGiveUp);
}

TEST_F(HeartbeatTest, APeerThatOnlySendsHearsFromUsUnasked) {
  traffic_.received = 1000;
  EXPECT_EQ(heartbeat_.Beat(traffic_, false), Action::kPing);
  traffic_ = {1010, 10, 0};  // The ping and its answer.
  EXPECT_EQ(heartbeat_.Beat(traffic_, false), Action::kNone);
}

TEST_F(HeartbeatTest, APeerThatTakesALargeBacklogSlowlyIsAlive) {
  traffic_ = {0, 4'000'000, 4'000'000};
  for (int beat = 0; beat < 100; ++beat) {
    traffic_.unacknowledged -= 1000;
    EXPECT_NE(heartbeat_.Beat(traffic_, true), Action::kGiveUp);
  }
  EXPECT_EQ(BeatsUntil(Action::kGiveUp, true), kHeartbeatsPerTimeout + 1);
}

TEST_F(HeartbeatTest, TheKernelOfAFrozenPeerDoesNotAnswerForIt) {
  Action action = Action::kNone;
  for (int beat = 0; beat <= kHeartbeatsPerTimeout; ++beat) {
    traffic_ = {0, traffic_.sent + 500, 100};
    action = heartbeat_.Beat(traffic_, true);
  }
  EXPECT_EQ(action, Action::kGiveUp);
}

}  // namespace
}  // namespace tensord
