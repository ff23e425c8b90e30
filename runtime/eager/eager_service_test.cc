#include "tensord/runtime/eager/eager_service.h"

#include <array>
#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/lib/executor/executor_testing.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/core/step_tracker.h"
#include "tensord/runtime/testing/fake_cluster.h"
#include "tensord/runtime/worker.h"

namespace tensord {
namespace {

namespace eager = tensorflow::eager;

constexpr char kFour[] = "op_inputs { tensor { dtype: DT_INT32 int_val: 4 } }";
constexpr char kInt[] = " attrs { key: 'T' value { type: DT_INT32 } } ";

// Two real workers that call each other within the process. Each has context 9.
class EagerServiceTest : public testing::Test {
 protected:
  EagerServiceTest() {
    RegisterTestOps(ops_);
    const auto dial = [this](const std::string& address) {
      return std::shared_ptr<WorkerInterface>(workers_[address == "zero:1" ? 0 : 1].get(),
                                              [](WorkerInterface* /*borrowed*/) {});
    };
    const TaskEnv env{ops_, pool_, timer_, &master_steps_, &worker_steps_};
    const TaskAddresses cluster = {{TaskName("a", 0), "zero:1"}, {TaskName("a", 1), "one:1"}};
    for (int i = 0; i < 2; ++i) {
      workers_[i] =
          std::make_unique<Worker>(env, Worker::Options{cluster, TaskName("a", i), 1, dial});
      services_[i] = std::make_unique<EagerService>(env, workers_[i]->sessions());
      EXPECT_OK(CallAndWait(*services_[i], &EagerService::CreateContext, "context_id: 9"));
    }
  }

  ~EagerServiceTest() override {
    timer_.Stop();
    for (const auto& service : services_) service->Shutdown();
    for (const auto& worker : workers_) worker->Shutdown();
  }

  EagerService& service() { return *services_[0]; }

  void Register(std::string_view function) {
    eager::EnqueueRequest request;
    request.set_context_id(9);
    *request.add_queue()->mutable_register_function()->mutable_function_def() =
        ParseTestGraph(function, ops_, "").library().function(0);
    service().Enqueue({}, request, [](const auto& response) { EXPECT_OK(response); });
  }

  LaterOr<eager::EnqueueResponse> Start(const std::string& item, EagerStream* stream = nullptr) {
    LaterOr<eager::EnqueueResponse> response;
    service().EnqueueOn(stream, {},
                        FromText<eager::EnqueueRequest>("context_id: 9 queue {" + item + "}"),
                        response.callback());
    return response;
  }

  // The one result of an operation with these fields.
  absl::StatusOr<int> Evaluate(const std::string& fields, EagerStream* stream = nullptr) {
    ASSIGN_OR_RETURN(const eager::EnqueueResponse response,
                     absl::StatusOr(Start("operation { id: -1 " + fields + "}", stream).get()));
    ASSIGN_OR_RETURN(const Tensor result, DecodeTensor(response.queue_response(0).tensor(0)));
    return result.scalar<int32_t>();
  }

  absl::Status ShowSecondTask(int view) {
    return CallAndWait(
               service(), &EagerService::UpdateContext,
               absl::StrCat("context_id: 9 context_view_id: ", view,
                            " cluster_device_attributes { name: '", workers_[1]->devices()[0].name,
                            "' incarnation: ", workers_[1]->devices()[0].incarnation, "}"))
        .status();
  }

  StepTracker master_steps_;  // Both tasks share these.
  StepTracker worker_steps_;
  OpRegistry ops_;
  ThreadPool pool_{2};
  Timer timer_;
  std::array<std::unique_ptr<Worker>, 2> workers_;
  std::array<std::unique_ptr<EagerService>, 2> services_;
};

TEST_F(EagerServiceTest, OutputsStayUntilReleasedAndKernelsKeepTheirState) {
  ASSERT_OK(Start("operation { id: 1 name: 'Count' }").get());
  const std::string first = "op_inputs { remote_handle { op_id: 1 } }";
  const std::string sum = absl::StrCat("name: 'AddV2'", kInt, first, kFour);
  ASSERT_OK_AND_ASSIGN(const int count_plus_four, Evaluate(sum));
  EXPECT_EQ(Evaluate("name: 'Count'"), absl::StatusOr<int>(count_plus_four - 3));
  ASSERT_OK(Start("handle_to_decref { op_id: 1 }").get());
  EXPECT_ERROR(Evaluate(sum), kInvalidArgument, "Unable to find the relevant tensor");
}

TEST_F(EagerServiceTest, FunctionSpansTheTasksOfTheCurrentViewAndLeavesNoStep) {
  Register("def Spread(n) -> (here)\n there = AddV2(n, n) @/job:a/task:1\n here = AddV2(there, n)");
  const std::string call = absl::StrCat("name: 'Spread' is_function: true ", kFour);
  EXPECT_ERROR(Evaluate(call), kInvalidArgument, "Cannot assign a device");
  ASSERT_OK(ShowSecondTask(1));
  EXPECT_EQ(Evaluate(call), absl::StatusOr<int>(12));
  for (const auto& worker : workers_) EXPECT_EQ(worker->steps().num_steps(), 1);  // The context's.

  ASSERT_OK(CallAndWait(*services_[1], &EagerService::CloseContext, "context_id: 9"));
  EXPECT_ERROR(Evaluate(call), kAborted, "remote target /job:a/replica:0/task:1");
  EXPECT_EQ(workers_[1]->steps().num_steps(), 0);
}

TEST_F(EagerServiceTest, PartitionsGoWhenTheirCallerHasRestarted) {
  const Device& caller = workers_[0]->devices()[0];
  const auto show_caller = [&](int view, Incarnation incarnation) {
    return CallAndWait(*services_[1], &EagerService::UpdateContext,
                       absl::StrCat("context_id: 9 context_view_id: ", view,
                                    " cluster_device_attributes { name: '", caller.name,
                                    "' incarnation: ", incarnation, "}"));
  };
  Register("def Spread(n) -> (here)\n there = AddV2(n, n) @/job:a/task:1\n here = AddV2(there, n)");
  const std::string call = absl::StrCat("name: 'Spread' is_function: true ", kFour);
  ASSERT_OK(ShowSecondTask(1));
  ASSERT_OK(show_caller(1, caller.incarnation));
  ASSERT_OK(Evaluate(call));
  ASSERT_OK(show_caller(2, caller.incarnation));
  ASSERT_OK(Evaluate(call));
  ASSERT_OK(show_caller(3, caller.incarnation + 1));
  EXPECT_ERROR(Evaluate(call), kAborted, "Graph handle is not found");
}

TEST_F(EagerServiceTest, ComponentsGoWhenATaskAtTheEndOfTheirEdgesHasRestarted) {
  const auto show = [&](int view, Incarnation restarting) {
    return CallAndWait(
        service(), &EagerService::UpdateContext,
        absl::StrCat("context_id: 9 context_view_id: ", view,
                     " cluster_device_attributes { name: '/job:b/replica:0/task:0/device:CPU:0'",
                     " incarnation: ", restarting, "}",
                     " cluster_device_attributes { name: '/job:b/replica:0/task:1/device:CPU:0'",
                     " incarnation: 7 }"));
  };
  const auto add = [&](std::string_view name, std::string_view op, std::string_view end, int task) {
    return Start(absl::StrCat("register_function { is_component_function: true function_def {",
                              " signature { name: '", name, "' } node_def { op: '", op,
                              "' attr { key: '", end, "' value { s: '/job:b/replica:0/task:", task,
                              "/device:CPU:0' }}}}}"))
        .get();
  };
  const auto remove = [&](std::string_view name) {
    return Start(absl::StrCat("remove_function { function_name: '", name, "' }")).get();
  };
  ASSERT_OK(show(1, 5));
  ASSERT_OK(add("Sends", "_Send", "recv_device", 0));
  ASSERT_OK(add("Receives", "_Recv", "send_device", 0));
  ASSERT_OK(add("OfAnotherTask", "_Recv", "send_device", 1));
  ASSERT_OK(show(2, 6));
  ASSERT_OK(add("OfTheSuccessor", "_Send", "recv_device", 0));
  ASSERT_OK(show(3, 6));
  EXPECT_ERROR(remove("Sends"), kInvalidArgument, "non-existent");
  EXPECT_ERROR(remove("Receives"), kInvalidArgument, "non-existent");
  EXPECT_OK(remove("OfAnotherTask"));
  EXPECT_OK(remove("OfTheSuccessor"));
}

TEST_F(EagerServiceTest, ViewsOnlyMoveForwardOneAtATime) {
  EXPECT_ERROR(ShowSecondTask(2), kInvalidArgument, "is at view #0");
  ASSERT_OK(ShowSecondTask(1));
  EXPECT_ERROR(CallAndWait(service(), &EagerService::CreateContext, "context_id: 9"),
               kInvalidArgument, "already exists");
  ASSERT_OK(CallAndWait(service(), &EagerService::CloseContext, "context_id: 9"));
  ASSERT_OK_AND_ASSIGN(const auto alive,
                       CallAndWait(service(), &EagerService::KeepAlive, "context_id: 9"));
  EXPECT_EQ(alive.context_view_id(), 1);
}

TEST_F(EagerServiceTest, ClosingEndsRunningOperationsAndRefusesLaterOnes) {
  const auto stuck = Start(absl::StrCat("operation { name: 'Hang' ", kFour, "}"));
  ASSERT_OK(CallAndWait(service(), &EagerService::CloseContext, "context_id: 9"));
  EXPECT_ERROR(stuck.get(), kCancelled, "closed its context");
  EXPECT_ERROR(Evaluate("name: 'Count'"), kAborted, "Unable to find a context_id");
}

TEST_F(EagerServiceTest, SilenceEndsAContext) {
  ASSERT_OK(
      CallAndWait(service(), &EagerService::CreateContext, "context_id: 9 keep_alive_secs: 1"));
  EXPECT_ERROR(Evaluate(absl::StrCat("name: 'Hang' ", kFour)), kAborted, "expired");
}

TEST_F(EagerServiceTest, StreamReportsAFailureWithoutOutputsAtTheNextOperation) {
  Register("def Broken(n) -> ()\n bad = Fail(n)\n effect = Count(^bad)");
  const std::string broken = absl::StrCat("operation { name: 'Broken' ", kFour, "}");
  EXPECT_ERROR(Start(broken).get(), kOutOfRange, "failed on purpose");
  EagerStream stream;
  EXPECT_OK(Start(broken, &stream).get());
  EXPECT_ERROR(Evaluate("name: 'Count'", &stream), kOutOfRange, "failed on purpose");
  EXPECT_OK(Start("sync_remote_executor_for_stream {}", &stream).get());
}

TEST_F(EagerServiceTest, ComponentNumbersItsOutputsAsItsCallerSays) {
  Register("def Twice(n) -> (sum)\n sum = AddV2(n, n)");
  const auto run = [&](std::string_view fields) {
    return CallAndWait(
        service(), &EagerService::RunComponentFunction,
        absl::StrCat("context_id: 9 output_num: 3 operation { id: 1 name: 'Twice' ", fields, "}"));
  };
  const std::string component = "is_function: true is_component_function: true func_step_id: 5 ";
  EXPECT_ERROR(run(kFour), kInternal, "only component functions");
  EXPECT_ERROR(run(component), kInvalidArgument, "takes 1 arguments");
  ASSERT_OK(run(component + kFour));
  EXPECT_EQ(Evaluate(absl::StrCat("name: 'Identity'", kInt,
                                  "op_inputs { remote_handle { op_id: 1 output_num: 3 } }")),
            absl::StatusOr<int>(8));
  ASSERT_OK(Start("cleanup_function { step_id: 5 }").get());
  EXPECT_EQ(workers_[0]->steps().num_steps(), 1);
}

TEST_F(EagerServiceTest, ALongQueueNeedsNoDeepStack) {
  eager::EnqueueRequest request;
  request.set_context_id(9);
  for (int i = 0; i < 100'000; ++i) request.add_queue()->mutable_sync_remote_executor_for_stream();
  LaterOr<eager::EnqueueResponse> response;
  service().Enqueue({}, request, response.callback());
  EXPECT_EQ(response.get().value().queue_response_size(), 100'000);
}

TEST_F(EagerServiceTest, ACleanupThatNeverComesIsAwaitedForAMinuteOnly) {
  EagerContext context(10, workers_[0]->sessions().Find("eager_9", true).value());
  const auto run = [&](const std::string& text, const Cancellation& caller = {}) {
    auto item = FromText<eager::QueueItem>(text);
    LaterOr<eager::QueueResponse> response;
    context.Run(item, caller, response.callback());
    return response.get().status();
  };
  const auto component = [](int step) {
    return absl::StrCat(
        "operation { id: -1 name: 'Absent' is_component_function: true func_step_id: ", step, "}");
  };
  const Cancellation died;
  died.Cancel(Cancelled("gone"));
  EXPECT_FALSE(run(component(4), died).ok());
  EXPECT_FALSE(context.ExpectsACall());

  EXPECT_ERROR(run(component(5)), kNotFound, "Absent");
  EXPECT_TRUE(context.ExpectsACall());
  const auto a_minute_later = HandleTable::Clock::now() + std::chrono::seconds(60);
  EXPECT_ERROR(run(component(6)), kNotFound, "Absent");
  EXPECT_TRUE(context.ExpectsACall(a_minute_later));
  ASSERT_OK(run("cleanup_function { step_id: 6 }"));
  EXPECT_FALSE(context.ExpectsACall(a_minute_later));
}

TEST_F(EagerServiceTest, AFunctionIsAStepWithOneIdOnAllItsTasks) {
  Register("def Stuck(n) -> (here)\n there = Hang(n) @/job:a/task:1\n here = AddV2(there, n)");
  Register("def Twice(n) -> (sum)\n sum = AddV2(n, n)");
  ASSERT_OK(ShowSecondTask(1));
  ASSERT_OK(Evaluate("name: 'Count'"));
  ASSERT_OK(Evaluate(absl::StrCat("name: 'Twice' is_function: true ", kFour)));
  const auto stuck =
      Start(absl::StrCat("operation { name: 'Stuck' is_function: true ", kFour, "}"));
  while (worker_steps_.Running().size() < 2) std::this_thread::yield();

  const StepSnapshot step = master_steps_.Running().at(0);
  EXPECT_EQ(step.results, std::vector<std::string>{"Stuck"});
  EXPECT_EQ(step.awaited_tasks.at(0), TaskName("a", 1));
  for (const StepSnapshot& partition : worker_steps_.Running()) EXPECT_EQ(partition.id, step.id);
  ASSERT_OK(
      CallAndWait(service(), &EagerService::CloseContext, "context_id: 9 context_view_id: 1"));
  EXPECT_ERROR(stuck.get(), kCancelled, "closed its context");
  EXPECT_EQ(master_steps_.Times().ended,
            (std::map<absl::StatusCode, int64_t>{{absl::StatusCode::kOk, 1},
                                                 {absl::StatusCode::kCancelled, 1}}));
}

}  // namespace
}  // namespace tensord
