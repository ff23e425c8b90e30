#include "tensord/runtime/collective/wait_checks.h"

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/testing/fake_cluster.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

// The local task is tensord, with two devices. The ps is stock.
class WaitChecksTest : public testing::Test {
 protected:
  WaitChecksTest() {
    cluster_.local.on.GetStatus.Gives(FromText<tf::GetStatusResponse>(
        "tensord_link_version: 1 device_attributes {} device_attributes {}"));
  }
  absl::Status CheckGroup(int size) {
    const Cancellation wait;
    CancelIfStockIsNeeded(cluster_.workers, /*group_key=*/7, size, wait);
    return wait.status();
  }

  FakeCluster cluster_;
  decltype(FakeWorker::on)& ps_ = cluster_.ps->on;
};

TEST_F(WaitChecksTest, RefusesAGroupThatIsTooLargeUnlessATaskHasYetToCome) {
  EXPECT_ERROR(CheckGroup(3), kUnimplemented, "have only 2");
  ps_.GetStatus.Gives(Unavailable("not up"));
  EXPECT_OK(CheckGroup(3));
}

TEST_F(WaitChecksTest, RefusesAGroupThatIsFormingOnAStockTaskToo) {
  ps_.CompleteInstance.Gives(FailedPrecondition("group 7 not found."));
  EXPECT_OK(CheckGroup(2));
  ps_.CompleteInstance.Gives(FailedPrecondition("group 7 failed to resolve."));
  EXPECT_ERROR(CheckGroup(2), kUnimplemented, "has also begun to form at " + kPsTask);
  EXPECT_EQ(ps_.CompleteInstance.requests().back().group_key(), 7);
  EXPECT_TRUE(cluster_.local.on.CompleteInstance.requests().empty());
}

TEST_F(WaitChecksTest, GivesUpOnADeadTask) {
  const Cancellation wait;
  CancelIfOneIsDead(*cluster_.workers, {kLocalTask, kPsTask}, wait);
  EXPECT_OK(wait.status());
  ps_.GetStatus.Gives(Unavailable("refused"));
  CancelIfOneIsDead(*cluster_.workers, {kLocalTask, kPsTask}, wait);
  EXPECT_ERROR(wait.status(), kUnavailable, kPsTask);
}

}  // namespace
}  // namespace tensord
