#include "tensord/runtime/master.h"

#include <string>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/testing/fake_cluster.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

class MasterTest : public testing::Test {
 protected:
  absl::StatusOr<std::string> Create(const std::string& fields = "") {
    ASSIGN_OR_RETURN(const auto created,
                     CallAndWait(master_, &Master::CreateSession,
                                 "graph_def {" + ClientGraphText() + "}" + fields));
    return "session_handle: '" + created.session_handle() + "' ";
  }
  Later<> StartStep(const std::string& fields) {
    request_.mutable_fields() = FromText<tf::RunStepRequest>(fields + "fetch: 'y'");
    EXPECT_OK(request_.AddTensor("x", Tensor::Scalar(1.0F)));
    Later<> status;
    master_.RunStep({}, request_, response_, status.callback());
    return status;
  }
  Later<> StartBlockedStep(const std::string& session) {
    ps_.RunGraph.Blocks();
    Later<> status = StartStep(session);
    ps_.RunGraph.requests(1);
    return status;
  }

  InMemoryMessage<tf::RunStepRequest> request_;
  InMemoryMessage<tf::RunStepResponse> response_;
  StepSequences sequences_;
  FakeCluster cluster_;
  decltype(FakeWorker::on)& ps_ = cluster_.ps->on;
  Master master_{{cluster_.env, cluster_.workers, sequences_},
                 {FromText<tf::ConfigProto>("isolate_session_state: true")}};
};

TEST_F(MasterTest, ASessionLivesOnEveryTaskUntilItIsClosed) {
  ASSERT_OK_AND_ASSIGN(const std::string session, Create());
  const auto created = ps_.CreateWorkerSession.requests(1)[0];
  EXPECT_EQ(created.master_task(), kLocalTask);
  EXPECT_TRUE(created.isolate_session_state());  // From the default config.
  const Later<> step = StartBlockedStep(session);
  EXPECT_OK(CallAndWait(master_, &Master::CloseSession, session));
  EXPECT_ERROR(step.get(), kCancelled, "explicit call to `Session::Close()`.");
  EXPECT_EQ(ps_.DeleteWorkerSession.requests(1)[0].session_handle(), created.session_handle());
  EXPECT_ERROR(StartStep(session).get(), kAborted, "is not found.");
}

TEST_F(MasterTest, AFailedCreationLeavesNoWorkerSession) {
  ps_.CreateWorkerSession.Gives(Internal("broken"));
  EXPECT_ERROR(Create(), kInternal, "From " + kPsTask + ":\nbroken");
  EXPECT_EQ(cluster_.local.on.DeleteWorkerSession.requests().size(), 1);
}

TEST_F(MasterTest, CollectsOnlyIdleSessionsAndDoesNotWaitForThem) {
  ASSERT_OK_AND_ASSIGN(const std::string session, Create());
  const Later<> step = StartBlockedStep(session);
  master_.CollectSessions(absl::Hours(1));
  EXPECT_FALSE(step.ready());
  ps_.DeleteWorkerSession.Blocks();
  master_.CollectSessions(-absl::Seconds(1));
  EXPECT_ERROR(step.get(), kCancelled, "garbage collected due to inactivity.");
  ps_.DeleteWorkerSession.Release(Internal("only logged"));
}

TEST_F(MasterTest, RefusesARepeatedRequestId) {
  ASSERT_OK_AND_ASSIGN(const std::string session, Create());
  EXPECT_OK(StartStep(session + "request_id: 9 ").get());
  EXPECT_ERROR(StartStep(session + "request_id: 9 ").get(), kAborted, "received twice");
  EXPECT_EQ(ps_.RunGraph.requests().size(), 1);
}

TEST_F(MasterTest, ResetClosesSessionsAndClearsItsOwnTaskAndThoseThatMatch) {
  ASSERT_OK_AND_ASSIGN(const std::string session, Create());
  EXPECT_OK(CallAndWait(master_, &Master::Reset, "container: 'c' device_filters: '/job:absent'"));
  EXPECT_ERROR(StartStep(session).get(), kAborted, "is not found.");
  EXPECT_EQ(cluster_.local.on.CleanupAll.requests(1)[0].container(0), "c");
  EXPECT_TRUE(ps_.CleanupAll.requests().empty());
  EXPECT_OK(CallAndWait(master_, &Master::Reset, "device_filters: '/job:ps'"));
  EXPECT_EQ(ps_.CleanupAll.requests().size(), 1);
}

TEST_F(MasterTest, ResetPassesOverATaskThatIsDownButReportsOtherFailures) {
  ps_.CleanupAll.Gives(Unavailable("refused"));
  EXPECT_OK(CallAndWait(master_, &Master::Reset, ""));
  ps_.CleanupAll.Gives(Internal("broken"));
  EXPECT_ERROR(CallAndWait(master_, &Master::Reset, ""), kInternal, kPsTask + ":\nbroken");
}

TEST_F(MasterTest, ShutdownEndsTheWaitForALateTask) {
  ps_.GetStatus.Blocks();
  LaterOr<tf::CreateSessionResponse> created;
  master_.CreateSession({}, {}, created.callback());
  master_.Shutdown();
  EXPECT_ERROR(created.get(), kUnavailable, "shutting down");
  EXPECT_ERROR(Create(), kUnavailable, "shutting down");
}

TEST_F(MasterTest, AfterShutdownItsSessionsAreUnavailableRatherThanUnknown) {
  ASSERT_OK_AND_ASSIGN(const std::string session, Create());
  master_.Shutdown();
  EXPECT_ERROR(StartStep(session).get(), kUnavailable, "shutting down");
  EXPECT_ERROR(CallAndWait(master_, &Master::ListDevices, session), kUnavailable, "shutting down");
}

}  // namespace
}  // namespace tensord
