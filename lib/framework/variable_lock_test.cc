#include "tensord/lib/framework/variable_lock.h"

#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "absl/time/clock.h"
#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

using Mode = VariableLock::Mode;

// Longer than a waiter may be passed.
constexpr absl::Duration kSeniority = absl::Milliseconds(2);

class VariableLockTest : public testing::Test {
 protected:
  void Queue(VariableWaiter& waiter, Mode mode, std::atomic<int>& retries) {
    ASSERT_FALSE(lock_->TryLock(mode, &waiter));
    waiter.AwaitLock(lock_, mode);
    waiter.Park(cancellation_, [&] { ++retries; });
  }

  const std::shared_ptr<VariableLock> lock_ = std::make_shared<VariableLock>();
  const Cancellation cancellation_;
  std::atomic<int> retries_ = 0;
  std::atomic<int> later_retries_ = 0;
  VariableWaiter waiter_;
  VariableWaiter later_;
};

TEST_F(VariableLockTest, OnlyReadersAndHoldersOfRowsGoTogether) {
  constexpr Mode kModes[] = {Mode::kRead, Mode::kWrite, Mode::kReadRows, Mode::kWriteRows};
  constexpr bool kGoTogether[4][4] = {{true, false, true, false},
                                      {false, false, false, false},
                                      {true, false, true, true},
                                      {false, false, true, true}};
  for (int held = 0; held < 4; ++held) {
    ASSERT_TRUE(lock_->TryLock(kModes[held], nullptr));
    for (int wanted = 0; wanted < 4; ++wanted) {
      const bool is_given = lock_->TryLock(kModes[wanted], nullptr);
      EXPECT_EQ(is_given, kGoTogether[held][wanted]) << held << " " << wanted;
      if (is_given) lock_->Unlock(kModes[wanted]);
    }
    lock_->Unlock(kModes[held]);
  }
}

TEST_F(VariableLockTest, ReadersDoNotPassAWriterThatHasWaited) {
  ASSERT_TRUE(lock_->TryLock(Mode::kRead, nullptr));
  Queue(waiter_, Mode::kWrite, retries_);
  absl::SleepFor(kSeniority);
  Queue(later_, Mode::kRead, later_retries_);
  lock_->Unlock(Mode::kRead);
  EXPECT_EQ(retries_, 1);
  ASSERT_TRUE(lock_->TryLock(Mode::kWrite, &waiter_));
  EXPECT_EQ(later_retries_, 0);
  lock_->Unlock(Mode::kWrite);
  EXPECT_EQ(later_retries_, 1);
  EXPECT_TRUE(lock_->TryLock(Mode::kRead, &later_));
}

TEST_F(VariableLockTest, ACancelledWaiterIsWokenAndMakesWay) {
  ASSERT_TRUE(lock_->TryLock(Mode::kRead, nullptr));
  Queue(waiter_, Mode::kWrite, retries_);
  absl::SleepFor(kSeniority);
  EXPECT_FALSE(lock_->TryLock(Mode::kRead, nullptr));
  cancellation_.Cancel(Cancelled("enough"));
  EXPECT_EQ(retries_, 1);
  waiter_.Leave();
  EXPECT_TRUE(lock_->TryLock(Mode::kRead, nullptr));
}

TEST_F(VariableLockTest, AWaitForReadersHoldsBackNewSharesButNoUpdate) {
  waiter_.AwaitReaders(lock_);
  absl::SleepFor(kSeniority);
  Queue(later_, Mode::kHoldValue, later_retries_);
  absl::SleepFor(kSeniority);
  ASSERT_TRUE(lock_->TryLock(Mode::kWrite, nullptr));
  lock_->Unlock(Mode::kWrite);
  EXPECT_EQ(later_retries_, 0);
  waiter_.Leave();
  EXPECT_EQ(later_retries_, 1);
}

TEST_F(VariableLockTest, NoWakeUpIsLostAmongManyThreads) {
  constexpr int kThreads = 12;
  constexpr int kRounds = 500;
  int count = 0;
  const auto add_one = [&](VariableWaiter* waiter) {
    if (!lock_->TryLock(Mode::kWrite, waiter)) {
      waiter->AwaitLock(lock_, Mode::kWrite);
      return VariableBusy();
    }
    const int before = count;
    if (before % 16 == 0) std::this_thread::yield();
    count = before + 1;
    lock_->Unlock(Mode::kWrite);
    return absl::OkStatus();
  };
  std::vector<std::thread> threads(kThreads);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int i = 0; i < kRounds; ++i) EXPECT_OK(VariableWaiter::Block(cancellation_, add_one));
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(count, kThreads * kRounds);
}

}  // namespace
}  // namespace tensord
