// Tests a remote worker against WorkerService and a link, in front of a fake worker.
#include "tensord/runtime/rpc/grpc_remote_worker.h"

#include <future>
#include <optional>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/rendezvous/rendezvous_mgr.h"
#include "tensord/runtime/rpc/grpc_services.h"
#include "tensord/runtime/rpc/testing/grpc_service_testing.h"
#include "tensord/runtime/rpc/testing/port_testing.h"
#include "tensord/runtime/testing/fake_eager_peer.h"
#include "tensord/runtime/testing/network_testing.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

constexpr Incarnation kCaller = 1, kCallee = 2;
constexpr StepId kStep = 5;
constexpr TensorKey kKey = {9, {}};

// Each plain method fails with its own name.
class NamingWorker : public WorkerInterface {
 public:
#define TENSORD_FAIL(Name)                                                                       \
  void Name(const CallOptions&, tf::Name##Request, DoneWith<tf::Name##Response> done) override { \
    done(Unimplemented(#Name));                                                                  \
  }
  TENSORD_PLAIN_WORKER_METHODS(TENSORD_FAIL)
#undef TENSORD_FAIL
};

class FakeWorker final : public NamingWorker {
 public:
  explicit FakeWorker(uint32_t link_version) : link_version_(link_version) {}

  void GetStatus(const CallOptions& /*options*/, tf::GetStatusRequest /*request*/,
                 DoneWith<tf::GetStatusResponse> done) override {
    tf::GetStatusResponse response;
    response.set_tensord_link_version(link_version_);
    tf::DeviceAttributes& device = *response.add_device_attributes();
    device.set_name("/job:ps/replica:0/task:0/device:CPU:0");
    device.set_incarnation(kCallee);
    done(std::move(response));
  }

  // Returns the feed, under the name of the way it came.
  void RunGraph(const CallOptions& options, const RunGraphRequestWrapper& request,
                RunGraphResponseWrapper& response, Done done) override {
    done(response.AddTensor(options.link ? "link" : "call", request.tensor(0).value()));
  }

  void RecvTensor(const CallOptions& options, tf::RecvTensorRequest request,
                  DoneWith<ReceivedTensor> done) override {
    if (request.step_id() != kStep) return done(AsDerived(Aborted("another step")));
    done(ReceivedTensor{Tensor::Scalar<std::string>(options.link ? "link" : "call")});
  }

 private:
  const uint32_t link_version_;
};

// One task that calls another.
struct TwoTasks {
  explicit TwoTasks(uint32_t link_version = kLinkVersion) : worker(link_version) { Serve(); }
  ~TwoTasks() {
    connections.Shutdown();
    caller_hub.Shutdown();
    callee_hub.Shutdown();
  }

  // A proxy for gRPC passes no link on.
  void Serve(bool is_behind_proxy = false) {
    const auto accept = [this](std::unique_ptr<Stream> stream) {
      callee_hub.Accept(std::move(stream));
    };
    service.emplace(
        address, [this](GrpcService& methods) { AddWorkerService(worker, methods); }, nullptr,
        is_behind_proxy ? nullptr : ScopedService::OtherProtocol(accept));
  }

  // As registering a graph does. A busy machine can make a probe time out, but not GetStatus.
  void PrepareLink() const {
    EXPECT_OK(Await<absl::StatusOr<tf::GetStatusResponse>>(
        [&](auto done) { remote->GetStatus({}, {}, std::move(done)); }));
    EXPECT_OK(
        Await<absl::Status>([&](Done done) { remote->PrepareLink(kCallee, std::move(done)); }));
  }

  // "link" or "call".
  std::string WayOfRunGraph(int64_t feed_bytes = 1, const CallOptions& options = {}) const {
    RunGraphRequestWrapper request;
    RunGraphResponseWrapper response;
    request.mutable_fields().set_store_errors_in_response_body(true);
    EXPECT_OK(request.AddTensor("x", Tensor::Zeros(DataType::kUint8, {feed_bytes}).value()));
    const auto status = Await<absl::Status>(
        [&](Done done) { remote->RunGraph(options, request, response, std::move(done)); });
    if (!status.ok() || response.num_tensors() != 1) return status.ToString();
    EXPECT_EQ(response.tensor(0).value().num_elements(), feed_bytes);
    return response.tensor_name(0);
  }

  absl::StatusOr<ReceivedTensor> RecvTensor(StepId step) const {
    tf::RecvTensorRequest request;
    request.set_step_id(step);
    request.set_rendezvous_key("key");
    request.set_request_id(77);
    return Await<absl::StatusOr<ReceivedTensor>>(
        [&](auto done) { remote->RecvTensor({}, request, std::move(done)); });
  }

  const std::string address = ReserveLoopbackAddress().value();
  FakeWorker worker;
  RendezvousMgr caller_steps;
  RendezvousMgr callee_steps;
  FakeEagerPeer eager;
  ThreadPool pool{1};
  TestNetwork network;
  LinkHub caller_hub{
      {{"/job:worker/replica:0/task:0", {kCaller}}, network, pool, worker, eager, caller_steps}};
  LinkHub callee_hub{
      {{"/job:ps/replica:0/task:0", {kCallee}}, network, pool, worker, eager, callee_steps}};
  std::optional<ScopedService> service;
  GrpcRemoteWorkers connections{network};
  const std::shared_ptr<WorkerInterface> remote = connections.Dial(address, caller_hub);
};

std::future<absl::StatusOr<Tensor>> StartRecv(TensorLink& link) {
  std::promise<absl::StatusOr<Tensor>> promise;
  auto received = promise.get_future();
  link.Recv(kStep, kKey, nullptr, [promise = std::move(promise)](auto value) mutable {
    promise.set_value(std::move(value));
  });
  return received;
}

TEST(GrpcRemoteWorkerTest, EachMethodReachesItsNamesake) {
  const TwoTasks tasks;
#define TENSORD_CHECK(Name)                                               \
  if (std::string_view(#Name) != "GetStatus") {                           \
    const auto response = Await<absl::StatusOr<tf::Name##Response>>(      \
        [&](auto done) { tasks.remote->Name({}, {}, std::move(done)); }); \
    EXPECT_EQ(response.status(), Unimplemented(#Name));                   \
  }
  TENSORD_PLAIN_WORKER_METHODS(TENSORD_CHECK)
#undef TENSORD_CHECK
}

TEST(GrpcRemoteWorkerTest, AnAddressHasOneConnection) {
  TwoTasks tasks;
  EXPECT_EQ(tasks.connections.Dial(tasks.address, tasks.caller_hub), tasks.remote);
}

TEST(GrpcRemoteWorkerTest, AWorkerWithoutOurLinkVersionGetsPlainCalls) {
  for (const uint32_t version : {uint32_t{0}, kLinkVersion + 1}) {
    const TwoTasks tasks(version);
    tasks.PrepareLink();
    EXPECT_EQ(tasks.remote->FindLink(kCallee), nullptr);
    EXPECT_EQ(tasks.WayOfRunGraph(), "call");
    EXPECT_EQ(tasks.RecvTensor(kStep).value().value.scalar<std::string>(), "call");
    EXPECT_EQ(tasks.RecvTensor(kStep + 1).status(), AsDerived(Aborted("another step")));
  }
}

TEST(GrpcRemoteWorkerTest, StepsGoByTheLinkEvenIfLargeOrUnderADeadline) {
  const TwoTasks tasks;
  tasks.PrepareLink();
  EXPECT_EQ(tasks.WayOfRunGraph(), "link");
  EXPECT_EQ(tasks.WayOfRunGraph(5 << 20), "link");
  CallOptions options;
  options.timeout = absl::Hours(1);
  EXPECT_EQ(tasks.WayOfRunGraph(1, options), "link");
}

TEST(GrpcRemoteWorkerTest, ASessionOpensNoLinkAndTheFirstTensorDoes) {
  const TwoTasks tasks;
  ASSERT_OK(Await<absl::StatusOr<tf::GetStatusResponse>>(
      [&](auto done) { tasks.remote->GetStatus({}, {}, std::move(done)); }));
  EXPECT_FALSE(Await<absl::StatusOr<tf::CreateWorkerSessionResponse>>([&](auto done) {
                 tasks.remote->CreateWorkerSession({}, {}, std::move(done));
               }).ok());
  EXPECT_EQ(tasks.caller_hub.Find(kCallee), nullptr);
  EXPECT_EQ(tasks.RecvTensor(kStep).value().value.scalar<std::string>(), "link");
}

TEST(GrpcRemoteWorkerTest, BehindAProxyPlainCallsServe) {
  TwoTasks tasks;
  tasks.Serve(/*is_behind_proxy=*/true);
  tasks.PrepareLink();
  EXPECT_EQ(tasks.WayOfRunGraph(), "call");
  EXPECT_EQ(tasks.RecvTensor(kStep).value().value.scalar<std::string>(), "call");
}

TEST(GrpcRemoteWorkerTest, OneLinkCarriesTensorsBothWays) {
  TwoTasks tasks;
  tasks.PrepareLink();
  ASSERT_EQ(tasks.WayOfRunGraph(), "link");  // So the callee has had the greeting.
  for (const auto& [link, sender] : {std::pair<std::shared_ptr<TensorLink>, RendezvousMgr*>(
                                         tasks.remote->FindLink(kCallee), &tasks.callee_steps),
                                     {tasks.callee_hub.Find(kCaller), &tasks.caller_steps}}) {
    ASSERT_NE(link, nullptr);
    auto received = StartRecv(*link);
    const std::shared_ptr<StepTable> step = sender->Begin(kStep, &tasks);
    EXPECT_OK(step->Send(kKey, Tensor::Scalar(3.0F)));
    EXPECT_EQ(received.get().value().scalar<float>(), 3);
    sender->End(kStep, *step, /*may_clean_up=*/true);
  }
}

TEST(GrpcRemoteWorkerTest, ABrokenLinkFailsItsWaitersAndIsRestored) {
  TwoTasks tasks;
  tasks.PrepareLink();
  ASSERT_EQ(tasks.WayOfRunGraph(), "link");
  const std::shared_ptr<TensorLink> first = tasks.remote->FindLink(kCallee);
  ASSERT_NE(first, nullptr);
  auto received = StartRecv(*first);
  tasks.callee_hub.Find(kCaller)->Close(Unavailable("hung up"));
  EXPECT_ERROR(received.get(), kUnavailable, "connection to /job:ps/replica:0/task:0 was lost");

  while (!tasks.remote->FindLink(kCallee)) std::this_thread::yield();
  EXPECT_NE(tasks.remote->FindLink(kCallee), first);
  EXPECT_EQ(tasks.WayOfRunGraph(), "link");
}

TEST(GrpcRemoteWorkerTest, AcknowledgesATensorWhenAsked) {
  std::promise<int64_t> acknowledged;
  TwoTasks tasks;
  tasks.service.emplace(tasks.address, [&](GrpcService& methods) {
    methods.AddRaw("/tensorflow.WorkerService/RecvTensor", [](auto&, auto&, auto done) {
      tf::RecvTensorResponse response;
      response.set_is_dead(true);
      response.set_require_ack(true);
      done(Serialize(response));
    });
    methods.AddRaw("/tensorflow.WorkerService/MarkRecvFinished",
                   [&](auto&, const grpc::ByteBuffer& bytes, auto done) {
                     tf::MarkRecvFinishedRequest request;
                     EXPECT_OK(Parse(bytes, request));
                     acknowledged.set_value(request.request_id());
                     done(Serialize(tf::MarkRecvFinishedResponse()));
                   });
  });
  ASSERT_OK(tasks.RecvTensor(kStep));
  EXPECT_EQ(acknowledged.get_future().get(), 77);
}

TEST(GrpcRemoteWorkerTest, ShutdownClosesLinksAndRefusesCalls) {
  TwoTasks tasks;
  tasks.PrepareLink();
  tasks.connections.Shutdown();
  tasks.caller_hub.Shutdown();
  EXPECT_EQ(tasks.remote->FindLink(kCallee), nullptr);
  EXPECT_ERROR(tasks.RecvTensor(kStep), kUnavailable, "shutting down");
}

}  // namespace
}  // namespace tensord
