#include "tensord/runtime/worker/cluster_function_library_runtime.h"

#include <array>
#include <memory>
#include <string>

#include "gtest/gtest.h"
#include "tensord/lib/executor/executor_testing.h"
#include "tensord/lib/kernels/function/function_ops.h"
#include "tensord/platform/completion.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/core/devices.h"
#include "tensord/runtime/worker.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

constexpr char kHere[] = "/job:a/replica:0/task:0/device:CPU:0";

// `Target` names a task by its index.
constexpr char kLibrary[] = R"(
  def Twice(n) -> (sum)
    sum = AddV2(n, n)
  def Broken(n) -> (bad)
    bad = Fail(n)
  def Stuck(n) -> (never)
    never = Hang(n)
  def Spread(n) -> (here)
    there = AddV2(n, n) @/job:a/task:1
    here = AddV2(there, n)
  def BrokenThere(n) -> (here)
    there = Fail(n) @/job:a/task:1
    here = AddV2(there, n)
  def BrokenHere(n) -> (there)
    here = Fail(n)
    there = AddV2(here, n) @/job:a/task:1
  def Ping(n) -> (back)
    target = Target() task=0
    back = RemoteCall(target, n) f=<name:'Pong'>
  def Pong(n) -> (back)
    target = Target() task=1
    back = RemoteCall(target, n) f=<name:'Ping'>
)";

struct Target {
  explicit Target(const Attrs& attrs) : name(absl::StrCat("/task:", attrs.Int("task"))) {}
  absl::StatusOr<Tensor> operator()(Context& /*context*/) const { return Tensor::Scalar(name); }
  std::string name;
};

// Two real workers that call each other within the process.
class ClusterFunctionTest : public testing::Test {
 protected:
  ClusterFunctionTest() {
    RegisterTestOps(ops_);
    RegisterFunctionOps(ops_);
    EXPECT_OK(ops_.Declare("Target() -> (name: string) {task: int} stateful"));
    ops_.Add<Target>("Target");
    const auto dial = [this](const std::string& address) {
      return std::shared_ptr<WorkerInterface>(workers_[address == "zero:1" ? 0 : 1].get(),
                                              [](WorkerInterface* /*borrowed*/) {});
    };
    for (int i = 0; i < 2; ++i) {
      workers_[i] = std::make_unique<Worker>(
          TaskEnv{ops_, pool_, timer_},
          Worker::Options{{{TaskName("a", 0), "zero:1"}, {TaskName("a", 1), "one:1"}},
                          TaskName("a", i),
                          1,
                          dial});
    }
  }

  ~ClusterFunctionTest() override {
    for (const auto& worker : workers_) worker->Shutdown();
  }

  void CreateSession(bool share_devices) {
    tf::CreateWorkerSessionRequest request;
    request.set_session_handle(session_ = "session");
    for (int i = 0; share_devices && i < 2; ++i) {
      *request.add_cluster_device_attributes() = AttributesOf(workers_[i]->devices()[0]);
    }
    for (const auto& worker : workers_) {
      ASSERT_OK(Await<absl::StatusOr<tf::CreateWorkerSessionResponse>>(
          [&](const auto& done) { worker->CreateWorkerSession({}, request, done); }));
    }
  }

  // Runs `nodes`, which make `call` from an `x` of 4, on the first task.
  absl::StatusOr<int> Run(std::string_view nodes, bool cancel = false) {
    tf::RegisterGraphRequest registration;
    registration.set_session_handle(session_);
    registration.set_create_worker_session_called(true);
    *registration.mutable_graph_def() = ParseTestGraph(
        absl::StrCat("x = Int() value=4\n y = Fetch(call)\n", nodes, kLibrary), ops_, kHere);
    ASSIGN_OR_RETURN(const auto graph,
                     Await<absl::StatusOr<tf::RegisterGraphResponse>>([&](const auto& done) {
                       workers_[0]->RegisterGraph({}, registration, done);
                     }));

    InMemoryMessage<tf::RunGraphRequest> request;
    InMemoryMessage<tf::RunGraphResponse> response;
    tf::RunGraphRequest& fields = request.mutable_fields();
    fields.set_session_handle(session_);
    fields.set_create_worker_session_called(true);
    fields.set_graph_handle(graph.graph_handle());
    fields.set_step_id(NewStepId());
    fields.add_recv_key(Edge(kHere, 1, kHere, "y").Key());
    const CallOptions options;
    const auto status = Await<absl::Status>([&](const auto& done) {
      workers_[0]->RunGraph(options, request, response, done);
      if (cancel) options.cancellation.Cancel(Cancelled("enough"));
    });
    workers_[0]->steps().Cleanup(fields.step_id());
    for (const auto& worker : workers_) EXPECT_EQ(worker->steps().num_steps(), 0);
    RETURN_IF_ERROR(status);
    return response.tensor(0)->scalar<int32_t>();
  }

  static std::string RemoteCall(int task, std::string_view function) {
    return absl::StrCat("t = Target() task=", task, "\n call = RemoteCall(t, x) f=<name:'",
                        function, "'>");
  }

  OpRegistry ops_;
  ThreadPool pool_{2};
  Timer timer_;
  std::array<std::unique_ptr<Worker>, 2> workers_;
  std::string session_;
};

TEST_F(ClusterFunctionTest, RemoteCallWorksInTheLegacySessionAndInANamedOne) {
  EXPECT_EQ(Run(RemoteCall(1, "Twice")), absl::StatusOr<int>(8));
  CreateSession(/*share_devices=*/false);
  EXPECT_EQ(Run(RemoteCall(1, "Twice")), absl::StatusOr<int>(8));
  EXPECT_EQ(Run(RemoteCall(0, "Twice")), absl::StatusOr<int>(8));
}

TEST_F(ClusterFunctionTest, RemoteCallReportsWhatWentWrongAndWhere) {
  EXPECT_ERROR(Run(RemoteCall(1, "Broken")), kOutOfRange,
               "From /job:a/replica:0/task:1:\n{{function_node Broken}} failed on purpose");
  EXPECT_ERROR(Run(RemoteCall(1, "Absent")), kNotFound, "Absent");
  EXPECT_ERROR(Run(RemoteCall(7, "Twice")), kNotFound, "task:7");
  EXPECT_ERROR(Run(RemoteCall(1, "Ping")), kResourceExhausted, "between tasks are nested");
}

TEST_F(ClusterFunctionTest, CancellingTheCallerEndsTheRemoteCall) {
  EXPECT_ERROR(Run(RemoteCall(1, "Stuck"), /*cancel=*/true), kCancelled, "enough");
}

TEST_F(ClusterFunctionTest, FunctionSpansTasksOnlyIfTheirDevicesAreShared) {
  EXPECT_ERROR(Run("call = Spread(x)"), kInvalidArgument, "Cannot assign a device");
  CreateSession(/*share_devices=*/true);
  EXPECT_EQ(Run("call = Spread(x)"), absl::StatusOr<int>(12));
}

TEST_F(ClusterFunctionTest, SpanningFunctionReportsTheRootError) {
  CreateSession(/*share_devices=*/true);
  for (const char* call : {"call = BrokenThere(x)", "call = BrokenHere(x)"}) {
    const absl::Status status = Run(call).status();
    EXPECT_ERROR(status, kOutOfRange, "failed on purpose");
    EXPECT_FALSE(IsDerived(status));
  }
}

}  // namespace
}  // namespace tensord
