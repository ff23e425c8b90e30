// What a client sees of tasks in separate processes, as they work, fail and restart.
#include <csignal>
#include <future>
#include <map>
#include <memory>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "gtest/gtest.h"
#include "tensord/lib/graph/testing/graph_testing.h"
#include "tensord/platform/completion.h"
#include "tensord/platform/status_testing.h"
#include "tensord/protobuf/worker.pb.h"
#include "tensord/runtime/rpc/client_channel.h"
#include "tensord/runtime/rpc/grpc_session.h"
#include "tensord/runtime/rpc/grpc_testlib.h"

namespace tensord {
namespace {

namespace tf = tensorflow;
using Outcome = absl::StatusOr<GrpcSession::Outputs>;

// On task 1, `blocked` waits for a queue that only `fill` fills, and `await_start` for `blocked`.
constexpr char kQueues[] = R"(
    one = Const() value=1 @/task:1
    started = FIFOQueueV2() component_types=[DT_FLOAT] @/task:1
    announce = QueueEnqueueV2(started, one) Tcomponents=[DT_FLOAT]
    await_start = QueueDequeueV2(started) component_types=[DT_FLOAT]
    queue = FIFOQueueV2() component_types=[DT_FLOAT] shared_name='queue' @/task:1
    blocked = QueueDequeueV2(queue, ^announce) component_types=[DT_FLOAT]
    fill = QueueEnqueueV2(queue, one) Tcomponents=[DT_FLOAT]
    size = QueueSizeV2(queue, ^fill)
)";

constexpr char kVariable[] = R"(
    x = Placeholder()
    v = VarHandleOp() shared_name='v' @/task:1
    set = AssignVariableOp(v, x)
    read = ReadVariableOp(v)
    is_set = VarIsInitializedOp(v)
)";

// For the attrs of ops whose signatures ParseGraph lacks.
tf::AttrValue& Attr(tf::NodeDef& node, const std::string& name) {
  return (*node.mutable_attr())[name];
}
tf::NodeDef& LastNode(tf::GraphDef& graph) { return *graph.mutable_node()->rbegin(); }

class ClusterTest : public testing::Test {
 protected:
  void Start(int num_tasks, std::vector<std::string> flags = {}) {
    cluster_ = TestCluster::Start({num_tasks, std::move(flags)});
    ASSERT_OK(cluster_);
  }

  // With task 0 as the master.
  std::unique_ptr<GrpcSession> NewSession(tf::GraphDef graph) {
    return GrpcSession::Create(cluster_.value().target(0), std::move(graph)).value();
  }

  static std::future<Outcome> StartBlockedStep(GrpcSession& session) {
    auto step = std::async(std::launch::async, [&] { return session.Run({{}, {"blocked"}}); });
    EXPECT_OK(session.Run({{}, {"await_start"}}));
    return step;
  }

  template <typename T>
  static T Fetch(GrpcSession& session, const GrpcSession::Step& step) {
    const Outcome outcome = session.Run(step);
    EXPECT_OK(outcome);
    return outcome.ok() ? outcome->tensors.at(0).scalar<T>() : T();
  }

  // A dequeue that is still waiting would take the element.
  static bool HasNoWaitingDequeue(GrpcSession& session) {
    return Fetch<int32_t>(session, {{}, {"size"}}) == 1;
  }

  absl::StatusOr<TestCluster> cluster_;
};

TEST_F(ClusterTest, ATaskThatCannotStartIsReported) {
  EXPECT_ERROR(TestCluster::Start({1, {"--cpu_devices=0"}}), kUnavailable, "exited with status 1");
  EXPECT_ERROR(TestCluster::Start({1, {}, {"absent/server"}}), kNotFound, "absent/server");
}

TEST_F(ClusterTest, LargeTensorsAndStringsCrossTasks) {
  Start(3);
  const auto session = NewSession(ParseGraph(R"(
      x = Placeholder() dtype=DT_INT32
      x1 = Snapshot(x) T=DT_INT32 @/task:1
      x2 = Snapshot(x1) T=DT_INT32 @/task:2
      s = Placeholder() dtype=DT_STRING
      s1 = Snapshot(s) T=DT_STRING @/task:1
      s2 = Snapshot(s1) T=DT_STRING @/task:2)"));
  const std::vector<std::string> strings = {"", std::string("\0\xff", 2),
                                            std::string(3 << 20, 's')};
  for (const int size : {0, 1, 3'000'001}) {
    std::vector<int32_t> numbers(size);
    std::iota(numbers.begin(), numbers.end(), 0);
    ASSERT_OK_AND_ASSIGN(const auto outputs,
                         session->Run({{{"x", Tensor::Vector<int32_t>(numbers)},
                                        {"s", Tensor::Vector<std::string>(strings)}},
                                       {"x2", "s2"}}));
    EXPECT_TRUE(outputs.tensors[0].span<int32_t>() == numbers) << size;
    EXPECT_TRUE(outputs.tensors[1].span<std::string>() == strings) << size;
  }
}

TEST_F(ClusterTest, EachOfATasksDevicesRunsItsOwnPartition) {
  Start(2, {"--cpu_devices=3"});
  const auto session = NewSession(ParseGraph(R"(
      x = Placeholder()
      a = Snapshot(x) @/task:0/device:CPU:2
      b = Snapshot(a) @/task:1/device:CPU:1
      c = Snapshot(b) @/task:1/device:CPU:2)"));
  ASSERT_OK_AND_ASSIGN(const auto devices, session->ListDevices());
  ASSERT_EQ(devices.size(), 6);
  for (int i = 0; i < 6; ++i) {
    EXPECT_EQ(devices[i].name(),
              absl::StrCat("/job:worker/replica:0/task:", i / 3, "/device:CPU:", i % 3));
    EXPECT_EQ(devices[i].incarnation(), cluster_->devices().at(i).incarnation());
  }

  GrpcSession::Step step{{{"x", Tensor::Scalar(7.0F)}}, {"c"}};
  step.options.set_output_partition_graphs(true);
  ASSERT_OK_AND_ASSIGN(const auto outputs, session->Run(step));
  EXPECT_EQ(outputs.tensors[0].scalar<float>(), 7);
  std::map<std::string, std::string> ran_on;
  for (const tf::GraphDef& partition : outputs.metadata.partition_graphs()) {
    for (const tf::NodeDef& node : partition.node()) ran_on[node.name()] = node.device();
  }
  EXPECT_EQ(ran_on["a"], devices[2].name());
  EXPECT_EQ(ran_on["b"], devices[4].name());
  EXPECT_EQ(ran_on["c"], devices[5].name());
}

TEST_F(ClusterTest, AReceiverWaitsForASlowSender) {
  Start(3);
  tf::GraphDef graph = ParseGraph(R"(
      x = Placeholder()
      received = Snapshot(slow) @/task:2
      slow = Delay(x) T=DT_FLOAT @/task:1)");
  Attr(LastNode(graph), "micros").set_i(20'000);
  EXPECT_EQ(Fetch<float>(*NewSession(graph), {{{"x", Tensor::Scalar(7.0F)}}, {"received"}}), 7);
}

TEST_F(ClusterTest, AnErrorOfOneMiBArrivesWholeAndAloneAndCancelsTheOtherPartitions) {
  Start(3);
  const std::string message(1 << 20, 'e');
  tf::GraphDef graph = ParseGraph(absl::StrCat(kQueues, R"(
      receiver = Snapshot(error) @/task:0
      endless = Delay(one) T=DT_FLOAT @/task:0)"));
  Attr(LastNode(graph), "micros").set_i(absl::ToInt64Microseconds(absl::Hours(1)));
  graph.MergeFrom(ParseGraph("error = Error(await_start) T=DT_FLOAT @/task:2"));
  Attr(LastNode(graph), "message").set_s(message);
  const auto session = NewSession(graph);

  const absl::Status status = session->Run({{}, {"blocked", "endless", "receiver"}}).status();
  EXPECT_ERROR(status, kInternal, message);
  EXPECT_TRUE(status.message() == absl::StrCat("From /job:worker/replica:0/task:2:\n", message,
                                               "\n\t [[{{node error}}]]"));
  EXPECT_TRUE(HasNoWaitingDequeue(*session));
}

TEST_F(ClusterTest, CloseEndsABlockedDequeue) {
  Start(2);
  const auto session = NewSession(ParseGraph(kQueues));
  std::future<Outcome> step = StartBlockedStep(*session);
  EXPECT_OK(session->Close());
  EXPECT_ERROR(step.get(), kCancelled,
               "Step was cancelled by an explicit call to `Session::Close()`.");
  EXPECT_TRUE(HasNoWaitingDequeue(*NewSession(ParseGraph(kQueues))));
}

TEST_F(ClusterTest, CollectionEndsABlockedDequeue) {
  Start(2, {"--session_gc_seconds=0.3"});
  std::unique_ptr<GrpcSession> session;
  absl::Status status;
  do {  // On a busy machine a session may be collected before its step arrives.
    session = NewSession(ParseGraph(kQueues));
    status = session->Run({{}, {"blocked"}}).status();
  } while (absl::IsAborted(status) || absl::IsFailedPrecondition(status));
  EXPECT_ERROR(status, kCancelled,
               "Step was cancelled because the session was garbage collected due to inactivity.");
  EXPECT_ERROR(session->Run({{}, {"one"}}), kAborted, session->handle() + " is not found");
}

TEST_F(ClusterTest, ADeadWorkerIsUnavailableAndARestartedOneAborts) {
  Start(2);
  const tf::GraphDef graph = ParseGraph(absl::StrCat(kQueues, kVariable));
  const auto session = NewSession(graph);
  const GrpcSession::Step set{{{"x", Tensor::Scalar(7.0F)}}, {}, {"set"}};
  ASSERT_OK(session->Run(set));
  std::future<Outcome> step = StartBlockedStep(*session);

  EXPECT_EQ(cluster_->Kill(1), 128 + SIGKILL);
  EXPECT_ERROR(step.get(), kUnavailable, "/job:worker/replica:0/task:1");
  EXPECT_ERROR(session->Run(set), kUnavailable, "/job:worker/replica:0/task:1");

  ASSERT_OK(cluster_->Restart(1));
  const auto fresh = NewSession(graph);  // Waits until the master has connected again.
  EXPECT_ERROR(session->Run(set), kAborted, "just restarted");
  EXPECT_FALSE(Fetch<bool>(*fresh, {{}, {"is_set"}}));
  ASSERT_OK(fresh->Run(set));
  EXPECT_EQ(Fetch<float>(*fresh, {{}, {"read"}}), 7);
}

TEST_F(ClusterTest, ARestartedMasterDropsItsOldWorkerSessionsButNotTheirVariables) {
  Start(2);
  const ClientChannel worker(cluster_.value().address(1));
  const auto use_on_worker = [&](const GrpcSession& session) {
    tf::RegisterGraphRequest request;
    request.set_session_handle(session.handle());
    request.set_create_worker_session_called(true);
    return worker.Call<tf::RegisterGraphResponse>("/tensorflow.WorkerService/RegisterGraph", {},
                                                  request);
  };
  const tf::GraphDef graph = ParseGraph(absl::StrCat(kQueues, kVariable));
  const auto old = NewSession(graph);
  ASSERT_OK_AND_ASSIGN(const auto of_other_master, GrpcSession::Create(cluster_->target(1), graph));
  ASSERT_OK(old->Run({{{"x", Tensor::Scalar(7.0F)}}, {}, {"set"}}));
  std::future<Outcome> step = StartBlockedStep(*old);

  ASSERT_OK(cluster_->Restart(0));
  EXPECT_ERROR(step.get(), kUnavailable, "");
  EXPECT_OK(use_on_worker(*old));
  const auto fresh = NewSession(graph);
  EXPECT_ERROR(use_on_worker(*old), kAborted, "Session handle is not found: " + old->handle());
  EXPECT_OK(use_on_worker(*of_other_master));
  EXPECT_EQ(Fetch<float>(*fresh, {{}, {"read"}}), 7);
  EXPECT_TRUE(HasNoWaitingDequeue(*fresh));
}

TEST_F(ClusterTest, SigtermEndsATaskCleanlyDuringAStep) {
  Start(2, {"--drain_seconds=0.1"});
  for (const int task : {1, 0}) {
    const auto blocked = NewSession(ParseGraph(kQueues));
    std::future<Outcome> step = StartBlockedStep(*blocked);
    EXPECT_EQ(cluster_->Kill(task, SIGTERM), 128 + SIGTERM);
    EXPECT_ERROR(step.get(), kUnavailable, "");
    ASSERT_OK(cluster_->Restart(task));
  }
}

// Task 1 calls the function on whichever device `target` names.
tf::GraphDef RemoteCallOf(std::string_view body) {
  return ParseGraph(absl::StrCat("def F(arg: float) -> (result: float) stateful", body, R"(
      target = Placeholder() dtype=DT_STRING
      arg = Placeholder()
      call = RemoteCall(target, arg) Tin=[DT_FLOAT] Tout=[DT_FLOAT] f=F @/task:1)"));
}

GrpcSession::Step CallOn(int task, float arg) {
  const std::string device = absl::StrCat("/job:worker/replica:0/task:", task, "/device:CPU:0");
  return {{{"target", Tensor::Scalar(device)}, {"arg", Tensor::Scalar(arg)}}, {"call"}};
}

TEST_F(ClusterTest, ARemoteFunctionUsesTheStateOfItsTarget) {
  Start(3);
  tf::GraphDef graph = RemoteCallOf(R"(
      total = VarHandleOp() shared_name='total'
      add = AssignAddVariableOp(total:resource:0, arg)
      sum = ReadVariableOp(total:resource:0, ^add)
      return sum:value:0)");
  graph.MergeFrom(ParseGraph(R"(
      hundred = Const() value=100
      total0 = VarHandleOp() shared_name='total' @/task:0
      total2 = VarHandleOp() shared_name='total' @/task:2
      init0 = AssignVariableOp(total0, hundred)
      init2 = AssignVariableOp(total2, hundred))"));
  const auto session = NewSession(graph);
  ASSERT_OK(session->Run({{}, {}, {"init0", "init2"}}));
  EXPECT_EQ(Fetch<float>(*session, CallOn(2, 1)), 101);
  EXPECT_EQ(Fetch<float>(*session, CallOn(0, 20)), 120);
  EXPECT_EQ(Fetch<float>(*session, CallOn(2, 1)), 102);

  cluster_->Kill(2);
  EXPECT_ERROR(session->Run(CallOn(2, 1)), kUnavailable, "");
  EXPECT_EQ(Fetch<float>(*session, CallOn(0, 20)), 140);
}

TEST_F(ClusterTest, ARemoteFunctionsErrorReachesTheClient) {
  Start(3);
  tf::GraphDef graph = RemoteCallOf(R"(
      error = Error(arg) T=DT_FLOAT
      return error:out:0)");
  Attr(*graph.mutable_library()->mutable_function(0)->mutable_node_def(0), "message").set_s("boom");
  EXPECT_ERROR(NewSession(graph)->Run(CallOn(2, 1)), kInternal, "boom");
}

TEST_F(ClusterTest, CloseEndsABlockedRemoteFunction) {
  Start(3);
  tf::GraphDef graph = RemoteCallOf(R"(
      started = FIFOQueueV2() component_types=[DT_FLOAT] shared_name='started'
      announce = QueueEnqueueV2(started:handle:0, arg) Tcomponents=[DT_FLOAT]
      empty = FIFOQueueV2() component_types=[DT_FLOAT] shared_name='empty'
      take = QueueDequeueV2(empty:handle:0, ^announce) component_types=[DT_FLOAT]
      return take:components:0)");
  graph.MergeFrom(ParseGraph(R"(
      started = FIFOQueueV2() component_types=[DT_FLOAT] shared_name='started' @/task:2
      await_start = QueueDequeueV2(started) component_types=[DT_FLOAT])"));
  const auto session = NewSession(graph);
  auto step = std::async(std::launch::async, [&] { return session->Run(CallOn(2, 7)); });
  EXPECT_EQ(Fetch<float>(*session, {{}, {"await_start"}}), 7);
  EXPECT_OK(session->Close());
  EXPECT_ERROR(step.get(), kCancelled, "Session::Close()");
}

}  // namespace
}  // namespace tensord
