#include "tensord/runtime/worker.h"

#include <deque>
#include <string>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/testing/fake_cluster.h"

namespace tensord {
namespace {

class WorkerTest : public testing::Test {
 protected:
  struct Call {
    CallOptions options;
    InMemoryMessage<tensorflow::RunGraphRequest> request;
    InMemoryMessage<tensorflow::RunGraphResponse> response;
    Later<> status;
  };

  std::string Register(const Edge& in, const Edge& out) {
    return CallAndWait(worker_, &Worker::RegisterGraph, "graph_def {" + RelayGraph(in, out) + "}")
        .value()
        .graph_handle();
  }
  // Step 5 of the graph. `fields` are the request's others.
  Call& Start(const std::string& graph, const std::string& fields, const Edge* feed = nullptr) {
    Call& call = calls_.emplace_back();
    call.request.mutable_fields() = FromText<tensorflow::RunGraphRequest>(
        absl::StrCat("step_id: 5 graph_handle: '", graph, "' ", fields));
    if (feed != nullptr) {
      EXPECT_OK(call.request.AddTensor(feed->Key(), Tensor::Scalar(3.0F)));
    }
    worker_.RunGraph(call.options, call.request, call.response, call.status.callback());
    return call;
  }
  LaterOr<ReceivedTensor> Pull(const Edge& edge, const CallOptions& options = {}) {
    LaterOr<ReceivedTensor> tensor;
    worker_.RecvTensor(
        options,
        FromText<tensorflow::RecvTensorRequest>("step_id: 5 rendezvous_key: '" + edge.Key() + "'"),
        tensor.callback());
    return tensor;
  }

  std::deque<Call> calls_;
  FakeCluster cluster_;
  Worker worker_{cluster_.env, {cluster_.addresses, kLocalTask, 1, cluster_.dial}};
  const Device& device_ = worker_.devices()[0];
  const Edge feed_{device_.name, 1, device_.name, "feed"};
  const Edge fetch_{device_.name, 1, device_.name, "fetch"};
  const Edge from_ps_{kPsTask + kCpu, FakeWorker::kIncarnation, device_.name, "in"};
  const Edge to_ps_{device_.name, device_.incarnation, kPsTask + kCpu, "out"};
  const std::string fetch_key_ = " recv_key: '" + fetch_.Key() + "'";
};

TEST_F(WorkerTest, RunsAGraphAndCleansUpAfterItIfAllowed) {
  Call& call = Start(Register(feed_, fetch_), "tensord_may_clean_up: true" + fetch_key_, &feed_);
  ASSERT_OK(call.status.get());
  EXPECT_EQ(call.response.tensor(0)->scalar<float>(), 3);
  EXPECT_TRUE(call.response.fields().tensord_cleaned_up());
  EXPECT_EQ(worker_.steps().num_steps(), 0);
}

TEST_F(WorkerTest, AMissingFeedOrUnknownFetchFailsInsteadOfWaiting) {
  const std::string graph = Register(feed_, to_ps_);
  EXPECT_ERROR(Start(graph, "").status.get(), kInvalidArgument, "not sent the feed feed");
  worker_.steps().Cleanup(5);
  EXPECT_ERROR(Start(graph, fetch_key_, &feed_).status.get(), kInvalidArgument, "made no tensor");
}

TEST_F(WorkerTest, AFailedStepFailsItsReceiversAndLeavesNothing) {
  cluster_.ps->on.RecvTensor.Gives(OutOfRange("bit rot"));
  const auto waiting = Pull(to_ps_);
  Call& call = Start(Register(from_ps_, to_ps_), "store_errors_in_response_body: true");
  EXPECT_OK(call.status.get());
  EXPECT_ERROR(BodyStatus(call.response.fields()), kOutOfRange, "bit rot");
  EXPECT_TRUE(IsDerived(waiting.get().status()));
  EXPECT_ERROR(Pull(to_ps_).get(), kOutOfRange, "bit rot");
  EXPECT_OK(CallAndWait(worker_, &Worker::CleanupGraph, "step_id: 5"));
  EXPECT_EQ(worker_.steps().num_steps(), 0);
}

TEST_F(WorkerTest, ACancelledReceiveLeavesNothing) {
  const CallOptions options;
  const auto waiting = Pull(to_ps_, options);
  options.cancellation.Cancel(Cancelled("left"));
  EXPECT_ERROR(waiting.get(), kCancelled, "");
  EXPECT_EQ(worker_.steps().num_steps(), 0);
}

TEST_F(WorkerTest, RefusesKeysOfOtherDevicesAndEarlierLives) {
  EXPECT_ERROR(Pull({device_.name, device_.incarnation ^ 1, kPsTask + kCpu, "x"}).get(), kAborted,
               "different device incarnation");
  EXPECT_ERROR(Pull({kLocalTask + "/device:CPU:9", 1, kPsTask + kCpu, "x"}).get(), kInvalidArgument,
               "CPU:9 unknown device.");
}

TEST_F(WorkerTest, PartialCallsShareOneStep) {
  const std::string graph = Register(feed_, fetch_);
  Call& fetching = Start(graph, "is_partial: true" + fetch_key_);
  EXPECT_FALSE(fetching.status.ready());
  EXPECT_OK(Start(graph, "is_partial: true is_last_partial_run: true", &feed_).status.get());
  ASSERT_OK(fetching.status.get());
  EXPECT_EQ(fetching.response.tensor(0)->scalar<float>(), 3);
}

TEST_F(WorkerTest, TheLastPartialCallMayOvertakeAnEarlierOne) {
  const std::string graph = Register(feed_, fetch_);
  Call& last = Start(graph, "is_partial: true is_last_partial_run: true");
  EXPECT_OK(Start(graph, "is_partial: true", &feed_).status.get());
  EXPECT_OK(last.status.get());
  // A second execution would still be waiting, and would make a second tensor from this feed.
  EXPECT_OK(Start(graph, "is_partial: true" + fetch_key_, &feed_).status.get());
  EXPECT_FALSE(Start(graph, "is_partial: true" + fetch_key_).status.ready());
}

TEST_F(WorkerTest, CancellingAndShuttingDownEndBlockedSteps) {
  cluster_.ps->on.RecvTensor.Blocks();
  const std::string graph = Register(from_ps_, fetch_);
  Call& cancelled = Start(graph, "");
  cancelled.options.cancellation.Cancel(Cancelled("left"));
  EXPECT_ERROR(cancelled.status.get(), kCancelled, "left");
  worker_.steps().Cleanup(5);
  Call& blocked = Start(graph, "");
  worker_.Shutdown();
  EXPECT_ERROR(blocked.status.get(), kUnavailable, "shutting down");
}

TEST_F(WorkerTest, CallsThatCleanupHasOvertakenFailAndLeaveNothing) {
  const std::string graph = Register(feed_, to_ps_);
  EXPECT_OK(CallAndWait(worker_, &Worker::CleanupGraph, "step_id: 5"));
  EXPECT_ERROR(Pull(to_ps_).get(), kAborted, "Cleanup 5");
  EXPECT_ERROR(Start(graph, "tensord_may_clean_up: true", &feed_).status.get(), kAborted,
               "Cleanup 5");
  EXPECT_EQ(worker_.steps().num_steps(), 0);
}

TEST_F(WorkerTest, AfterShutdownItsSessionsAreUnavailableRatherThanUnknown) {
  const std::string session = "session_handle: 's' ";
  ASSERT_OK(CallAndWait(worker_, &Worker::CreateWorkerSession, session));
  worker_.Shutdown();
  EXPECT_ERROR(
      CallAndWait(worker_, &Worker::RegisterGraph, session + "create_worker_session_called: true"),
      kUnavailable, "shutting down");
  EXPECT_ERROR(CallAndWait(worker_, &Worker::CreateWorkerSession, session), kUnavailable,
               "shutting down");
}

}  // namespace
}  // namespace tensord
