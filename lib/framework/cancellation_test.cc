#include "tensord/lib/framework/cancellation.h"

#include <atomic>
#include <memory>
#include <string>
#include <thread>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

class CancellationTest : public testing::Test {
 protected:
  Cancellation::Subscription Listen(const char* name) {
    return signal_.OnCancel([this, name](const absl::Status& why) {
      absl::StrAppend(&heard_, name, ":", why.message(), " ");
    });
  }

  const Cancellation signal_;
  std::string heard_;
};

TEST_F(CancellationTest, EarlyAndLateCallbacksHearTheFirstReasonOnce) {
  const auto early = Listen("early");
  EXPECT_OK(signal_.status());
  signal_.Cancel(Aborted("first"));
  signal_.Cancel(Cancelled("second"));
  const auto late = Listen("late");
  EXPECT_EQ(heard_, "early:first late:first ");
  EXPECT_ERROR(signal_.status(), kAborted, "first");
}

TEST_F(CancellationTest, ADroppedOrReplacedSubscriptionHearsNothing) {
  (void)Listen("dropped");
  auto subscription = Listen("replaced");
  subscription = Listen("kept");
  signal_.Cancel(Aborted("why"));
  EXPECT_EQ(heard_, "kept:why ");
}

TEST_F(CancellationTest, PropagatesOnlyDownwards) {
  const Cancellation first, second;
  const auto first_link = signal_.Propagate(first);
  const auto second_link = signal_.Propagate(second);
  first.Cancel(Aborted("child"));
  EXPECT_FALSE(signal_.cancelled());
  signal_.Cancel(Aborted("parent"));
  EXPECT_ERROR(second.status(), kAborted, "parent");
}

TEST_F(CancellationTest, ACallbackMayDestroyTheSignalAndItsSubscription) {
  auto doomed = std::make_unique<Cancellation>();
  Cancellation::Subscription subscription = doomed->OnCancel([&](const absl::Status& /*why*/) {
    subscription = {};
    doomed = nullptr;
  });
  const auto link = doomed->Propagate(signal_);
  doomed->Cancel(Aborted("why"));
  EXPECT_TRUE(signal_.cancelled());
}

TEST_F(CancellationTest, ACallbackThatRacesWithCancelRunsOnce) {
  for (int round = 0; round < 200; ++round) {
    const Cancellation signal;
    std::atomic<int> calls = 0;
    std::thread canceller([&] { signal.Cancel(Aborted("why")); });
    const auto subscription = signal.OnCancel([&](const absl::Status& /*why*/) { ++calls; });
    canceller.join();
    ASSERT_EQ(calls, 1);
  }
}

}  // namespace
}  // namespace tensord
