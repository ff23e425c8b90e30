#include "tensord/runtime/rpc/grpc_session.h"

#include <cstdlib>
#include <future>
#include <optional>
#include <set>

#include "absl/strings/str_split.h"
#include "gtest/gtest.h"
#include "tensord/lib/graph/testing/graph_testing.h"
#include "tensord/lib/kernels/array/graph_ops.h"
#include "tensord/lib/kernels/state/assign_ops.h"
#include "tensord/lib/kernels/state/queue_ops.h"
#include "tensord/lib/kernels/state/variable_ops.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/core/cluster_spec.h"
#include "tensord/runtime/rpc/grpc_server_lib.h"
#include "tensord/runtime/rpc/grpc_testlib.h"
#include "tensord/runtime/rpc/testing/grpc_service_testing.h"
#include "tensord/runtime/rpc/testing/port_testing.h"

namespace tensord {
namespace {

namespace tf = tensorflow;
using Floats = std::vector<float>;

Floats Scalars(const absl::StatusOr<GrpcSession::Outputs>& outputs) {
  EXPECT_OK(outputs);
  Floats values;
  if (!outputs.ok()) return values;
  for (const Tensor& tensor : outputs->tensors) values.push_back(tensor.scalar<float>());
  return values;
}

Tensor Float(float value) { return Tensor::Scalar(value); }

enum class Task { kOtherProcess, kThisProcess };

// Runs on a real task. $SERVER_COMMAND can make the one in another process a stock one.
class GrpcSessionTest : public testing::TestWithParam<Task> {
 protected:
  static void TearDownTestSuite() { cluster = Aborted("Stopped"); }

  void SetUp() override {
    ASSERT_OK(GetParam() == Task::kThisProcess ? StartHere() : StartElsewhere());
    ASSERT_OK_AND_ASSIGN(session_, GrpcSession::Create(target_, graph_));
  }

  absl::Status StartHere() {
    for (const auto add :
         {RegisterAssignOps, RegisterGraphOps, RegisterQueueOps, RegisterVariableOps}) {
      add(ops_);
    }
    GrpcServer::Options options;
    ASSIGN_OR_RETURN(*options.server.mutable_cluster(), ParseClusterSpec("worker|localhost:0"));
    options.server.set_job_name("worker");
    RETURN_IF_ERROR(server_.emplace(ops_, options).Start());
    target_ = server_->target();
    return absl::OkStatus();
  }

  // The tests share one, as a stock task is slow to start.
  absl::Status StartElsewhere() {
    TestCluster::Options options;
    if (const char* command = std::getenv("SERVER_COMMAND")) {
      options.command = absl::StrSplit(command, ' ');
    }
    if (!cluster.ok()) cluster = TestCluster::Start(options);
    if (cluster.ok()) target_ = cluster->target(0);
    return cluster.status();
  }

  static inline absl::StatusOr<TestCluster> cluster = Aborted("Not started");
  OpRegistry ops_;
  std::optional<GrpcServer> server_;
  std::string target_;
  const tf::GraphDef graph_ = ParseGraph(R"(
      one = Const() value=1
      x = Placeholder()
      y = Placeholder()
      same_x = Identity(x)
      same_y = Identity(y)
      text = Placeholder() dtype=DT_STRING
      same_text = Identity(text) T=DT_STRING
      v = VariableV2() container='box'
      set_v = Assign(v, x)
      read_v = Identity(v)
      started = FIFOQueueV2() component_types=[DT_FLOAT]
      announce = QueueEnqueueV2(started, one) Tcomponents=[DT_FLOAT]
      await_start = QueueDequeueV2(started) component_types=[DT_FLOAT]
      empty = FIFOQueueV2() component_types=[DT_FLOAT]
      take = QueueDequeueV2(empty) component_types=[DT_FLOAT]
      blocked = QueueDequeueV2(empty, ^announce) component_types=[DT_FLOAT])");
  std::unique_ptr<GrpcSession> session_;
};

INSTANTIATE_TEST_SUITE_P(OtherProcess, GrpcSessionTest, testing::Values(Task::kOtherProcess));
INSTANTIATE_TEST_SUITE_P(ThisProcess, GrpcSessionTest, testing::Values(Task::kThisProcess));

TEST_P(GrpcSessionTest, CopiesNoTensorWithinAProcess) {
  const Tensor x = Float(2);
  ASSERT_OK_AND_ASSIGN(auto outputs, session_->Run({{{"x", x}}, {"same_x"}}));
  EXPECT_EQ(outputs.tensors.at(0).data() == x.data(), server_.has_value());

  tf::CallableOptions options;
  options.add_feed("x:0");
  for (int repeat = 0; repeat < 2; ++repeat) options.add_fetch("same_x:0");
  ASSERT_OK_AND_ASSIGN(const auto callable, session_->MakeCallable(options));
  ASSERT_OK_AND_ASSIGN(outputs, session_->RunCallable(callable, {x}));
  EXPECT_EQ(Scalars(outputs), (Floats{2, 2}));
  EXPECT_EQ(outputs.tensors.at(1).data() == x.data(), server_.has_value());
}

TEST_P(GrpcSessionTest, GivesATensorForEachFetchInOrder) {
  EXPECT_EQ(Scalars(session_->Run(
                {{{"y", Float(3)}, {"x", Float(2)}}, {"same_y", "one:0", "same_x", "same_y"}})),
            (Floats{3, 1, 2, 3}));
}

TEST_P(GrpcSessionTest, FeedsAndFetchesStrings) {
  const std::string bytes("\0\xff", 2);
  ASSERT_OK_AND_ASSIGN(const auto outputs,
                       session_->Run({{{"text", Tensor::Scalar(bytes)}}, {"same_text"}}));
  EXPECT_EQ(outputs.tensors.at(0).scalar<std::string>(), bytes);
}

TEST_P(GrpcSessionTest, ReportsBadStepsAndStaysUsable) {
  EXPECT_ERROR(session_->Run({{}, {"absent"}}), kNotFound, "absent");
  EXPECT_ERROR(session_->Run({{}, {"same_x"}}), kInvalidArgument, "You must feed a value");
  EXPECT_ERROR(session_->Run({{{"x", Tensor()}}, {"same_x"}}), kInvalidArgument, "x has no value");
  EXPECT_EQ(Scalars(session_->Run({{}, {"one"}})), Floats{1});
}

TEST_P(GrpcSessionTest, ReturnsTheMetadataThatOptionsAskFor) {
  GrpcSession::Step step{{{"x", Float(2)}}, {"same_x"}};
  step.options.set_output_partition_graphs(true);
  ASSERT_OK_AND_ASSIGN(const auto outputs, session_->Run(step));
  EXPECT_EQ(outputs.metadata.partition_graphs_size(), 1);
}

TEST_P(GrpcSessionTest, ExtendsAgainAfterSuccessAndFailure) {
  ASSERT_OK(session_->Extend(ParseGraph("two = Const() value=2")));
  EXPECT_ERROR(session_->Extend(ParseGraph("two = Const() value=2")), kInvalidArgument, "'two'");
  ASSERT_OK(session_->Extend(ParseGraph("same_two = Identity(two)")));
  EXPECT_EQ(Scalars(session_->Run({{}, {"same_two"}})), Floats{2});
}

TEST_P(GrpcSessionTest, RunsAStepInParts) {
  ASSERT_OK_AND_ASSIGN(const std::string run,
                       session_->PartialRunSetup({{"x:0", "y:0"}, {"same_x:0", "same_y:0"}}));
  const GrpcSession::Step first{{{"x:0", Float(2)}}, {"same_x:0"}};
  EXPECT_ERROR(session_->PartialRun("", first), kInvalidArgument, "PartialRunSetup");
  EXPECT_EQ(Scalars(session_->PartialRun(run, first)), Floats{2});
  EXPECT_ERROR(session_->PartialRun(run, first), kInvalidArgument, "already been fed");
  EXPECT_EQ(Scalars(session_->PartialRun(run, {{{"y:0", Float(3)}}, {"same_y:0"}})), Floats{3});
}

TEST_P(GrpcSessionTest, RunsACallableUntilItIsReleased) {
  tf::CallableOptions options;
  for (const char* feed : {"y:0", "x:0"}) options.add_feed(feed);
  for (const char* fetch : {"same_x:0", "same_y:0"}) options.add_fetch(fetch);
  ASSERT_OK_AND_ASSIGN(const auto callable, session_->MakeCallable(options));
  EXPECT_ERROR(session_->RunCallable(callable, {Float(1)}), kInvalidArgument, "takes 2 feeds");
  EXPECT_ERROR(session_->RunCallable(callable, {Float(1), Tensor()}), kInvalidArgument, "Feed 1");
  EXPECT_EQ(Scalars(session_->RunCallable(callable, {Float(3), Float(2)})), (Floats{2, 3}));
  ASSERT_OK(session_->ReleaseCallable(callable));
  EXPECT_ERROR(session_->RunCallable(callable, {Float(3), Float(2)}), kInvalidArgument, "released");
}

TEST_P(GrpcSessionTest, ListsDevices) {
  ASSERT_OK_AND_ASSIGN(const auto devices, session_->ListDevices());
  ASSERT_EQ(devices.size(), 1);
  EXPECT_EQ(devices[0].name(), "/job:worker/replica:0/task:0/device:CPU:0");
  if (server_) return;
  EXPECT_EQ(devices[0].incarnation(), cluster->devices().at(0).incarnation());
}

TEST_P(GrpcSessionTest, ResetClosesSessionsAndEmptiesTheNamedContainers) {
  ASSERT_OK(session_->Run({{{"x", Float(2)}}, {}, {"set_v"}}));
  ASSERT_OK(GrpcSession::Reset(target_, {"another_box"}));
  EXPECT_ERROR(session_->Run({{}, {"one"}}), kAborted, session_->handle() + " is not found");
  ASSERT_OK_AND_ASSIGN(session_, GrpcSession::Create(target_, graph_));
  EXPECT_EQ(Scalars(session_->Run({{}, {"read_v"}})), Floats{2});

  ASSERT_OK(GrpcSession::Reset(target_, {"box"}));
  ASSERT_OK_AND_ASSIGN(session_, GrpcSession::Create(target_, graph_));
  EXPECT_ERROR(session_->Run({{}, {"read_v"}}), kFailedPrecondition, "uninitialized");
}

TEST_P(GrpcSessionTest, AStepThatTimesOutLeavesTheSessionUsable) {
  GrpcSession::Step step{{}, {"take"}};
  step.options.set_timeout_in_ms(20);
  EXPECT_ERROR(session_->Run(step), kDeadlineExceeded, "");
  EXPECT_EQ(Scalars(session_->Run({{}, {"one"}})), Floats{1});
}

TEST_P(GrpcSessionTest, CloseEndsTheStepOfAnotherThreadAndRefusesLaterCalls) {
  auto blocked = std::async(std::launch::async, [&] { return session_->Run({{}, {"blocked"}}); });
  EXPECT_OK(session_->Run({{}, {"await_start"}}));
  EXPECT_OK(session_->Close());
  EXPECT_ERROR(blocked.get(), kCancelled, "explicit call to `Session::Close()`");
  EXPECT_ERROR(session_->Run({{}, {"one"}}), kFailedPrecondition, "Session is closed.");
  EXPECT_ERROR(session_->Extend({}), kFailedPrecondition, "Session is closed.");
  EXPECT_OK(session_->Close());
}

// Runs on a master that records its calls and answers as the test says.
class FakeMasterTest : public testing::Test {
 protected:
  using Answer = std::optional<absl::StatusOr<std::string>>;  // None makes the call wait.

  void Serve() {
    service_.emplace(address_, [this](GrpcService& service) {
      Add(service, "/tensorflow.MasterService/CreateSession", created_);
      Add(service, "/tensorflow.MasterService/MakeCallable", created_);
      Add(service, "/tensorflow.MasterService/RunStep", ran_);
      Add(service, "/tensorflow.MasterService/RunCallable", ran_);
      Add(service, "/tensorflow.MasterService/CloseSession", closed_);
    });
  }

  void Add(GrpcService& service, const char* path, const Answer& answer) {
    service.AddRaw(
        path, [this, path, &answer](const CallOptions& options, const grpc::ByteBuffer& request,
                                    DoneWith<grpc::ByteBuffer> done) {
          {
            MutexLock lock(mu_);
            calls_.emplace_back(path, request);
            called_.NotifyAll();
          }
          if (!answer) return EndWhenCancelled(options, std::move(done));
          if (!answer->ok()) return done(answer->status());
          const grpc::Slice bytes = GiveSlice(**answer);
          done(grpc::ByteBuffer(&bytes, 1));
        });
  }

  // The method and request of the master's call with that index.
  std::pair<std::string, grpc::ByteBuffer> AwaitCall(size_t index) {
    MutexLock lock(mu_);
    while (calls_.size() <= index) called_.Wait(mu_);
    return calls_[index];
  }

  std::unique_ptr<GrpcSession> NewSession() {
    if (!service_) Serve();
    return GrpcSession::Create(target_, {}).value();
  }

  const std::string address_ = ReserveLoopbackAddress().value();
  const std::string target_ = "grpc://" + address_;
  const Answer created_ = "";
  Answer ran_ = "";
  Answer closed_ = "";
  Mutex mu_;
  CondVar called_;
  std::vector<std::pair<std::string, grpc::ByteBuffer>> calls_ ABSL_GUARDED_BY(mu_);
  std::optional<ScopedService> service_;
};

TEST_F(FakeMasterTest, RefusesOtherKindsOfTarget) {
  for (const std::string& target : {address_, "http://" + address_, std::string("grpc://")}) {
    EXPECT_ERROR(GrpcSession::Create(target, {}), kInvalidArgument, "grpc://host:port");
    EXPECT_ERROR(GrpcSession::Reset(target), kInvalidArgument, "grpc://host:port");
  }
}

TEST_F(FakeMasterTest, CreateWaitsForTheMasterToComeUp) {
  auto created = std::async(std::launch::async, [&] { return GrpcSession::Create(target_, {}); });
  tf::ConfigProto impatient;
  impatient.set_operation_timeout_in_ms(50);
  EXPECT_ERROR(GrpcSession::Create(target_, {}, impatient), kDeadlineExceeded, "");
  Serve();
  EXPECT_OK(created.get());
}

TEST_F(FakeMasterTest, AsksForErrorsInTheBodyUnderFreshIds) {
  const auto session = NewSession();
  std::set<int64_t> ids = {0};
  for (int call = 1; call <= 3; ++call) {
    ASSERT_OK(session->Run({}));
    tf::RunStepRequest request;
    ASSERT_OK(Parse(AwaitCall(call).second, request));
    EXPECT_TRUE(request.store_errors_in_response_body());
    EXPECT_TRUE(ids.insert(request.request_id()).second);
  }
}

TEST_F(FakeMasterTest, FindsAnErrorInTheBody) {
  tf::RunStepResponse response;
  response.set_status_code(tf::error::OUT_OF_RANGE);
  response.set_status_error_message("in the body");
  ran_ = response.SerializeAsString();
  EXPECT_ERROR(NewSession()->Run({}), kOutOfRange, "in the body");
}

TEST_F(FakeMasterTest, FindsAnErrorInTheStatus) {
  ran_ = NotFound("in the status");
  EXPECT_ERROR(NewSession()->Run({}), kNotFound, "in the status");
}

TEST_F(FakeMasterTest, NoticesAMissingFetch) {
  EXPECT_ERROR(NewSession()->Run({{}, {"x"}}), kInternal, "no value for x");
}

TEST_F(FakeMasterTest, TimeoutsHoldAgainstASilentMaster) {
  ran_ = std::nullopt;
  const auto session = NewSession();
  tf::CallableOptions options;
  options.mutable_run_options()->set_timeout_in_ms(20);
  EXPECT_ERROR(session->Run({{}, {}, {}, options.run_options()}), kDeadlineExceeded, "");
  ASSERT_OK_AND_ASSIGN(const auto callable, session->MakeCallable(options));
  EXPECT_ERROR(session->RunCallable(callable, {}), kDeadlineExceeded, "");
}

TEST_F(FakeMasterTest, ACloseThatFailsStillEndsBlockedSteps) {
  ran_ = std::nullopt;
  closed_ = Internal("refused");
  const auto session = NewSession();
  auto blocked = std::async(std::launch::async, [&] { return session->Run({}); });
  AwaitCall(1);
  EXPECT_ERROR(session->Close(), kInternal, "refused");
  EXPECT_ERROR(blocked.get(), kCancelled, "The session was closed");
}

TEST_F(FakeMasterTest, TheDestructorCloses) {
  NewSession().reset();
  EXPECT_EQ(AwaitCall(1).first, "/tensorflow.MasterService/CloseSession");
}

}  // namespace
}  // namespace tensord
