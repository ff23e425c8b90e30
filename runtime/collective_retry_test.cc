// A real master and real workers run a collective step that often fails and is tried again.
#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/substitute.h"
#include "gtest/gtest.h"
#include "tensord/lib/framework/kernel.h"
#include "tensord/lib/kernels/collective/collective_ops.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/master.h"
#include "tensord/runtime/testing/fake_cluster.h"
#include "tensord/runtime/worker.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

// Delivers requests, cancellations and responses in a random order. As with gRPC, a cancelled call
// ends at once for its caller, however long it lingers at the other end.
class Network {
 public:
  explicit Network(int seed) : random_(seed) {}

  void Connect(FakeWorker& stub, Worker& worker) {
#define TENSORD_ROUTE(Name)                                                 \
  Route(stub.on.Name, [&worker](const CallOptions& options, auto... rest) { \
    worker.Name(options, std::move(rest)...);                               \
  });
    TENSORD_PLAIN_WORKER_METHODS(TENSORD_ROUTE)
    TENSORD_ROUTE(RecvTensor)
#undef TENSORD_ROUTE
    Route(stub.on.RunGraph, [&worker](const CallOptions& options, const tf::RunGraphRequest& proto,
                                      DoneWith<tf::RunGraphResponse> done) {
      auto request = std::make_shared<InMemoryMessage<tf::RunGraphRequest>>();
      auto response = std::make_shared<InMemoryMessage<tf::RunGraphResponse>>();
      request->mutable_fields() = proto;
      worker.RunGraph(
          options, *request, *response,
          [request, response, done = std::move(done)](const absl::Status& status) mutable {
            status.ok() ? done(response->ToProto()) : done(status);
          });
    });
  }

  // Delivers until `start` has called its argument. Whatever is still on its way stays so.
  template <typename Result, typename Start>
  Result Await(Start start) {
    std::optional<Result> outcome;
    start(
        [&](Result result) { Post([&outcome, result] { outcome = result; }, /*is_urgent=*/true); });
    while (!outcome) Next(/*waits=*/true)();
    return *outcome;
  }
  void Drain() {
    while (const auto delivery = Next(/*waits=*/false)) delivery();
  }

 private:
  using Delivery = std::function<void()>;

  template <typename Response>
  struct Call {
    void End(absl::StatusOr<Response> outcome) {
      if (!ended.exchange(true)) std::exchange(done, nullptr)(std::move(outcome));
    }

    std::atomic<bool> ended = false;  // Decides who gets `done`.
    DoneWith<Response> done;
    Cancellation::Subscription on_cancel;
  };

  template <typename Request, typename Response, typename Serve>
  void Route(FakeMethod<Request, Response>& method, Serve serve) {
    method.Does(
        [this, serve](const CallOptions& options, const Request& request, DoneWith<Response> done) {
          const CallOptions far;
          const auto call = std::make_shared<Call<Response>>();
          call->done = std::move(done);
          call->on_cancel = options.cancellation.OnCancel(
              [this, far, weak = std::weak_ptr(call)](const absl::Status& why) {
                Post([far] { far.cancellation.Cancel(AsDerived(Cancelled("The caller left"))); });
                if (const auto waiting = weak.lock()) waiting->End(why);
              });
          Post([this, serve, far, request, call] {
            serve(far, request, [this, call](absl::StatusOr<Response> response) {
              Post([call, response = std::move(response)] { call->End(response); });
            });
          });
        });
  }

  void Post(Delivery delivery, bool is_urgent = false) {
    MutexLock lock(mu_);
    // Now and then a message is held up for long.
    const int64_t delay = is_urgent ? 0 : random_() % (random_() % 4 == 0 ? 60 : 4);
    pending_.emplace(now_ + delay, std::move(delivery));
    posted_.NotifyAll();
  }
  Delivery Next(bool waits) {
    MutexLock lock(mu_);
    while (waits && pending_.empty()) posted_.Wait(mu_);
    if (pending_.empty()) return nullptr;
    now_ = pending_.begin()->first + 1;
    return std::move(pending_.extract(pending_.begin()).mapped());
  }

  Mutex mu_;
  CondVar posted_;
  std::mt19937 random_ ABSL_GUARDED_BY(mu_);
  int64_t now_ ABSL_GUARDED_BY(mu_) = 0;
  std::multimap<int64_t, Delivery> pending_ ABSL_GUARDED_BY(mu_);
};

struct RefuseNegative {
  absl::Status operator()(Context& context) const {
    if (context.input(0).scalar<float>() < 0) return OutOfRange("poisoned");
    context.set_output(0, context.TakeInput(0));
    return absl::OkStatus();
  }
};

constexpr int kTasks = 3;

// Task i checks the feed x_i, and the next task adds that to the sum.
std::string SumGraph() {
  std::string graph;
  for (int i = 0; i < kTasks; ++i) {
    absl::SubstituteAndAppend(&graph, R"(
        node { name: "x$0" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
        node { name: "checked$0" op: "Abs" input: "x$0" device: "/task:$0" $2 }
        node { name: "sum$0" op: "CollectiveReduce" input: "checked$0" device: "/task:$1" $2
               attr { key: "group_size" value { i: $3 } } attr { key: "group_key" value { i: 1 } }
               attr { key: "instance_key" value { i: 1 } } attr { key: "merge_op" value { s: "Add" } }
               attr { key: "final_op" value { s: "Id" } }
               attr { key: "subdiv_offsets" value { list { i: 0 } } } })",
                              i, (i + 1) % kTasks, "attr { key: 'T' value { type: DT_FLOAT } }",
                              kTasks);
  }
  return graph;
}

class CollectiveRetryTest : public testing::TestWithParam<int> {
 protected:
  CollectiveRetryTest() {
    RegisterCollectiveOps(ops_);
    ops_.Add<RefuseNegative>("Abs");
    TaskAddresses addresses;
    for (int i = 0; i < kTasks; ++i) addresses[TaskName("w", i)] = absl::StrCat(i + 1);
    const auto dial = [this](const std::string& address) { return stubs_[std::stoi(address) - 1]; };
    for (const auto& [task, address] : addresses) {
      network_.Connect(*stubs_.emplace_back(std::make_shared<FakeWorker>(task)),
                       workers_.emplace_back(env_, Worker::Options{addresses, task, 1, dial}));
    }
    master_ = std::make_unique<Master>(
        MasterEnv{env_, workers_[0].workers(), workers_[0].step_sequences()}, MasterOptions());
  }
  ~CollectiveRetryTest() override {
    master_->Shutdown();
    for (Worker& worker : workers_) worker.Shutdown();
    timer_.Stop();
    pool_ = nullptr;
  }

  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(void (Master::*method)(const CallOptions&, Request,
                                                       DoneWith<Response>),
                                const std::string& request) {
    return network_.Await<absl::StatusOr<Response>>(
        [&](auto done) { (*master_.*method)({}, FromText<Request>(request), done); });
  }

  OpRegistry ops_;
  Timer timer_;
  std::unique_ptr<ThreadPool> pool_ = std::make_unique<ThreadPool>(2);
  const TaskEnv env_{ops_, *pool_, timer_};
  Network network_{GetParam()};
  std::vector<std::shared_ptr<FakeWorker>> stubs_;
  std::deque<Worker> workers_;
  std::unique_ptr<Master> master_;
};

TEST_P(CollectiveRetryTest, NothingOfAFailedStepReachesALaterOne) {
  ASSERT_OK_AND_ASSIGN(
      const auto created,
      Call(&Master::CreateSession,
           "config { operation_timeout_in_ms: 30000 } graph_def {" + SumGraph() + "}"));
  const std::string session = "session_handle: '" + created.session_handle() + "' ";
  std::mt19937 random(GetParam());
  for (int step = 0; step < 100 && !HasFailure(); ++step) {
    const int poisoned = static_cast<int>(random() % (2 * kTasks));
    InMemoryMessage<tf::RunStepRequest> request;
    InMemoryMessage<tf::RunStepResponse> response;
    request.mutable_fields() =
        FromText<tf::RunStepRequest>(session + "fetch: ['sum0', 'sum1', 'sum2']");
    for (int i = 0; i < kTasks; ++i) {
      EXPECT_OK(request.AddTensor(absl::StrCat("x", i),
                                  Tensor::Scalar(static_cast<float>(i == poisoned ? -1 : step))));
    }
    const auto status = network_.Await<absl::Status>(
        [&](auto done) { master_->RunStep({}, request, response, done); });
    if (poisoned < kTasks) {
      EXPECT_ERROR(status, kOutOfRange,
                   absl::StrCat("From ", TaskName("w", poisoned), ":\npoisoned"));
      continue;
    }
    EXPECT_OK(status);
    for (int i = 0; i < response.num_tensors(); ++i) {
      EXPECT_EQ(response.tensor(i)->scalar<float>(), kTasks * step);
    }
  }
  network_.Drain();
  for (Worker& worker : workers_) EXPECT_EQ(worker.steps().num_steps(), 0);
  EXPECT_OK(Call(&Master::CloseSession, session));
}

INSTANTIATE_TEST_SUITE_P(Seeds, CollectiveRetryTest, testing::Range(0, 8));

}  // namespace
}  // namespace tensord
