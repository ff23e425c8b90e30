#include "tensord/platform/backpressure.h"

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "gtest/gtest.h"

namespace tensord {
namespace {

constexpr int64_t kMiB = 1 << 20;
constexpr int64_t kLimitMiB = 1000;

class BackpressureTest : public testing::Test {
 protected:
  enum Outcome { kGot, kWaits, kRefused };

  Outcome Ask(Backpressure::Sender& sender, int64_t mib, bool has_unfinished = false) {
    bool has_got = false;
    const auto allocate = [&] {
      has_got = (free_mib_ -= mib) >= 0;
      if (!has_got) free_mib_ += mib;
      return has_got;
    };
    if (!sender.TryAllocate(mib * kMiB, [&] { return has_unfinished; }, allocate)) return kWaits;
    return has_got ? kGot : kRefused;
  }

  std::atomic<int64_t> free_mib_ = kLimitMiB;
  absl::Duration clock_;
  Backpressure backpressure_{[this] {
    return Backpressure::Reading{kLimitMiB * kMiB, static_cast<double>(free_mib_ * kMiB), clock_};
  }};
  Backpressure::Sender a_{backpressure_};
  Backpressure::Sender b_{backpressure_};
  Backpressure::Sender c_{backpressure_};
};

TEST_F(BackpressureTest, SendersWaitForTheReserveAndGoOldestFirst) {
  EXPECT_EQ(Ask(a_, 700), kGot);
  EXPECT_EQ(Ask(b_, 100), kWaits);
  EXPECT_EQ(Ask(c_, 10), kWaits);
  EXPECT_GT(c_.retry_delay(), b_.retry_delay());
  free_mib_ += 55;
  EXPECT_EQ(Ask(c_, 10), kWaits);
  EXPECT_EQ(Ask(b_, 100), kGot);
  free_mib_ += 5;
  EXPECT_EQ(Ask(c_, 10), kGot);
}

TEST_F(BackpressureTest, OneThatLeavesHoldsUpNoOther) {
  EXPECT_EQ(Ask(a_, 700), kGot);
  EXPECT_EQ(Ask(b_, 100), kWaits);
  b_.Leave();
  EXPECT_EQ(Ask(c_, 10), kGot);
}

TEST_F(BackpressureTest, ALoneSenderNeverWaits) {
  EXPECT_EQ(Ask(a_, 700), kGot);
  EXPECT_EQ(Ask(a_, 290), kGot);
  EXPECT_EQ(Ask(a_, 20), kRefused);
  clock_ += absl::Minutes(1);
  EXPECT_EQ(Ask(b_, 20), kRefused);
}

TEST_F(BackpressureTest, WhatCouldNeverFitIsRefusedAtOnce) {
  EXPECT_EQ(Ask(a_, 700), kGot);
  EXPECT_EQ(Ask(b_, kLimitMiB + 1), kRefused);
}

TEST_F(BackpressureTest, UnfinishedMessagesMayUseTheReserve) {
  EXPECT_EQ(Ask(a_, 700), kGot);
  EXPECT_EQ(Ask(b_, 100), kWaits);
  EXPECT_EQ(Ask(a_, 200, /*has_unfinished=*/true), kGot);
  EXPECT_EQ(Ask(a_, 200, /*has_unfinished=*/true), kWaits);
}

TEST_F(BackpressureTest, AJobThatNeedsTheReservePausesOnlyOnce) {
  EXPECT_EQ(Ask(a_, 800), kGot);
  EXPECT_EQ(Ask(b_, 100), kWaits);
  clock_ += absl::Seconds(3);
  EXPECT_EQ(Ask(b_, 100), kGot);
  free_mib_ += 100;
  EXPECT_EQ(Ask(c_, 100), kGot);
  EXPECT_EQ(Ask(b_, 100), kWaits);
}

TEST_F(BackpressureTest, AllWaitsEndTogetherIfNoMemoryComesBack) {
  EXPECT_EQ(Ask(a_, 700), kGot);
  for (const int seconds : {0, 9}) {
    clock_ = absl::Seconds(seconds);
    EXPECT_EQ(Ask(b_, 400), kWaits);
    EXPECT_EQ(Ask(c_, 400), kWaits);
  }
  clock_ = absl::Seconds(11);
  EXPECT_EQ(Ask(b_, 400), kRefused);
  EXPECT_EQ(Ask(c_, 400), kRefused);
}

TEST_F(BackpressureTest, ACrowdThatWantsFiveTimesTheLimitIsAllServed) {
  EXPECT_EQ(Ask(a_, 1), kGot);
  EXPECT_EQ(Ask(b_, 1), kGot);
  std::atomic<int> num_refused = 0;
  std::vector<std::thread> threads(16);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      Backpressure::Sender sender(backpressure_);
      for (int step = 0; step < 20; ++step) {
        Outcome outcome = kWaits;
        while ((outcome = Ask(sender, 300)) == kWaits) std::this_thread::yield();
        num_refused += outcome == kRefused ? 1 : 0;
        std::this_thread::yield();
        if (outcome == kGot) free_mib_ += 300;
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(num_refused, 0);
}

}  // namespace
}  // namespace tensord
