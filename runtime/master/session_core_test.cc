#include "tensord/runtime/master/session_core.h"

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/testing/fake_session.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

using SessionCoreTest = FakeSessionTest;

TEST_F(SessionCoreTest, RefusesPartitionGraphsThatTheConfigForbids) {
  const auto options = FromText<tf::RunOptions>("output_partition_graphs: true");
  EXPECT_OK(session_->BeginCall({}, options));
  session_->config.mutable_experimental()->set_disable_output_partition_graphs(true);
  EXPECT_ERROR(session_->BeginCall({}, options), kInvalidArgument, "is not supported when");
}

TEST_F(SessionCoreTest, ACallEndsWithItsCallerOrWithTheSession) {
  const CallOptions leaving;
  const auto left = session_->BeginCall(leaving, {}).value();
  const auto stayed = session_->BeginCall({}, {}).value();
  leaving.cancellation.Cancel(Cancelled("left"));
  session_->closing.Cancel(Cancelled("closed"));
  EXPECT_EQ(left->cancellation.status(), Cancelled("left"));
  EXPECT_EQ(stayed->cancellation.status(), Cancelled("closed"));
}

TEST_F(SessionCoreTest, ALateCallIsUnavailableIfTheMasterIsStopping) {
  session_->work.CloseAndWait();
  EXPECT_ERROR(session_->BeginCall({}, {}), kFailedPrecondition, "Session is closed.");
  session_->master_shutdown.Cancel(Unavailable("stopping"));
  EXPECT_ERROR(session_->BeginCall({}, {}), kUnavailable, "stopping");
}

}  // namespace
}  // namespace tensord
