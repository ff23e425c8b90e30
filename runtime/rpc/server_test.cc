#include "tensord/runtime/rpc/server.h"

#include <atomic>
#include <filesystem>
#include <future>
#include <iterator>
#include <thread>

#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "gtest/gtest.h"
#include "tensord/lib/framework/custom_op.h"
#include "tensord/lib/graph/graph_builder.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/rpc/grpc_session.h"
#include "tensord/runtime/rpc/testing/port_testing.h"

namespace tensord {
namespace {

// Waits until its step is cancelled.
struct Block {
  void operator()(Context& context, Done done) const {
    on_cancel = context.step().cancellation.OnCancel(std::move(done));
    started->set_value();
  }

  static inline std::promise<void>* started = nullptr;
  mutable Cancellation::Subscription on_cancel;
};
TENSORD_REGISTER_OP(Block, "Block() -> () stateful");

struct Count {
  explicit Count(const Attrs& attrs) : next(attrs.Int("start")) {}

  absl::StatusOr<Tensor> operator()(Context& /*context*/) const { return Tensor::Scalar(next++); }

  mutable std::atomic<int64_t> next;
};
TENSORD_REGISTER_OP(Count, "Count() -> (count: int64) {start: int = 0} stateful");

struct Same {
  absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& x) const { return x; }
};
TENSORD_REGISTER_OP(Same, "MatrixExponential", Types<float>());
TENSORD_REGISTER_OP(Same, "Neg", Types<int16_t>());

int64_t NumThreads() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

// Before any test has started one. A sanitizer starts a thread along with the first.
const int64_t kOwnThreads = [] {
  std::thread([] {}).join();
  return NumThreads();
}();

// gRPC ends its threads in the background, and has no way to wait for them.
int64_t NumThreadsLeft() {
  const absl::Time limit = absl::Now() + absl::Seconds(30);
  while (NumThreads() > kOwnThreads && absl::Now() < limit) absl::SleepFor(absl::Milliseconds(1));
  return NumThreads() - kOwnThreads;
}

class ServerTest : public testing::Test {
 protected:
  std::unique_ptr<GrpcSession> NewSession(const Server& server) {
    return GrpcSession::Create(server.target(), g_.Build().value(), config_).value();
  }

  // Tasks that picked their ports learn each other's from the session.
  std::unique_ptr<Server> StartTask(const std::string& job) {
    auto server = Server::Start(job + "|localhost:0", job, 0).value();
    tensorflow::JobDef& listed = *config_.mutable_cluster_def()->add_job();
    listed.set_name(job);
    (*listed.mutable_tasks())[0] = absl::StripPrefix(server->target(), "grpc://");
    return server;
  }

  GraphBuilder g_;
  tensorflow::ConfigProto config_;
};

TEST(ServerOptionsTest, AllowFromIsChecked) {
  tensorflow::ServerDef definition;
  definition.set_job_name("ps");
  tensorflow::JobDef& job = *definition.mutable_cluster()->add_job();
  job.set_name("ps");
  (*job.mutable_tasks())[0] = "localhost:0";
  Server::Options options;
  options.allow_from = {"10.0.0.0/8", "localhost"};
  EXPECT_OK(Server::StartWithOptions(definition, options).status());
  options.allow_from.emplace_back("host:1");
  EXPECT_ERROR(Server::StartWithOptions(definition, options), kInvalidArgument, "got 'host:1'");
}

TEST_F(ServerTest, AUsersKernelForAStockOpComesBeforeTheBuiltInOne) {
  const auto server = StartTask("worker");
  g_.Op("Neg", {g_.Const(int16_t{3})}).Named("users");
  g_.Op("Neg", {g_.Const(3.0F)}).Named("built_in");
  ASSERT_OK_AND_ASSIGN(const auto outputs, NewSession(*server)->Run({{}, {"users", "built_in"}}));
  EXPECT_EQ(outputs.tensors[0].scalar<int16_t>(), 3);
  EXPECT_EQ(outputs.tensors[1].scalar<float>(), -3);
}

TEST_F(ServerTest, TrainsALinearModelAcrossTwoTasks) {
  auto x = g_.Placeholder("x", DataType::kFloat);
  auto y = g_.Placeholder("y", DataType::kFloat);
  auto w = g_.Op("VariableV2").Attr("dtype", DataType::kFloat).Attr("shape", Shape{2, 1});
  w.Named("w").On("/job:ps/task:0");
  g_.Op("Assign", {w, g_.Const(Tensor::Vector<float>({0, 0}).Reshaped({2, 1}))}).Named("init");
  auto error = g_.Op("Sub", {g_.Op("MatMul", {x, w}), y});
  auto gradient = g_.Op("MatMul", {x, error}).Attr("transpose_a", true).On("/job:worker");
  g_.Op("ApplyGradientDescent", {w, g_.Const(0.1F), gradient}).Named("train");

  const auto ps = StartTask("ps");
  const auto worker = StartTask("worker");
  const auto session = NewSession(*worker);
  ASSERT_OK(session->Run({{}, {}, {"init"}}));
  const GrpcSession::Step train{{{"x", Tensor::Vector<float>({2, 0, 1, 2}).Reshaped({2, 2})},
                                 {"y", Tensor::Vector<float>({6, 1}).Reshaped({2, 1})}},
                                {},
                                {"train"}};
  for (int step = 0; step < 50; ++step) ASSERT_OK(session->Run(train));
  ASSERT_OK_AND_ASSIGN(const auto outputs, session->Run({{}, {"w"}}));
  EXPECT_NEAR(outputs.tensors[0].span<float>()[0], 3, 1e-3);
  EXPECT_NEAR(outputs.tensors[0].span<float>()[1], -1, 1e-3);
}

TEST_F(ServerTest, RunsTheCustomOpsThatTheProgramLinks) {
  g_.Op("Count").Attr("start", 5).Named("count");
  g_.Op("MatrixExponential", {g_.Const(1.0F)}).Named("single");
  g_.Op("MatrixExponential", {g_.Const(1.0)}).Named("double");
  const auto server = StartTask("worker");
  const auto session = NewSession(*server);
  for (const int64_t count : {5, 6}) {
    ASSERT_OK_AND_ASSIGN(const auto outputs, session->Run({{}, {"count", "single"}}));
    EXPECT_EQ(outputs.tensors[0].scalar<int64_t>(), count);
    EXPECT_EQ(outputs.tensors[1].scalar<float>(), 1);
  }
  EXPECT_FALSE(session->Run({{}, {"double"}}).ok());
}

TEST_F(ServerTest, StartsFromAServerDefOrSaysWhyNot) {
  EXPECT_ERROR(Server::Start("worker", "worker", 0), kInvalidArgument, "worker");
  EXPECT_ERROR(Server::Start("worker|localhost:0", "ps", 0), kInvalidArgument, "/job:ps");

  const std::string address = ReserveLoopbackAddress().value();
  tensorflow::ServerDef definition;
  tensorflow::JobDef& job = *definition.mutable_cluster()->add_job();
  job.set_name("worker");
  (*job.mutable_tasks())[0] = "127.0.0.1:0";
  definition.set_job_name("worker");
  definition.set_protocol("grpc+verbs");
  EXPECT_ERROR(Server::Start(definition), kInvalidArgument, "grpc+verbs");
  definition.set_protocol("grpc");
  definition.set_port(1 << 16);
  EXPECT_ERROR(Server::Start(definition), kInvalidArgument, "no port 65536");
  definition.set_port(std::stoi(address.substr(address.find(':') + 1)));
  (*definition.mutable_default_session_config()->mutable_device_count())["CPU"] = 3;
  ASSERT_OK_AND_ASSIGN(const auto server, Server::Start(definition));
  EXPECT_EQ(server->target(), "grpc://" + address);
  EXPECT_EQ(NewSession(*server)->ListDevices().value().size(), 3);
  EXPECT_ERROR(Server::Start(definition), kUnavailable, "already in use");
}

TEST_F(ServerTest, ASessionFindsItsServerGoneAndThenReplaced) {
  const std::string cluster = "worker|" + ReserveLoopbackAddress().value();
  ASSERT_OK_AND_ASSIGN(auto server, Server::Start(cluster, "worker", 0));
  const auto session = NewSession(*server);
  server->Stop();
  server->Stop();
  EXPECT_ERROR(session->Run({}), kUnavailable, "");
  ASSERT_OK_AND_ASSIGN(server, Server::Start(cluster, "worker", 0));
  EXPECT_ERROR(session->Run({}), kAborted, "is not found");
  EXPECT_OK(NewSession(*server)->ListDevices());
}

TEST_F(ServerTest, StopsUnderSessionsThatKeepRunning) {
  g_.Op("Count").Named("count");
  auto server = StartTask("worker");
  const auto session = NewSession(*server);
  std::vector<std::future<absl::Status>> clients(4);
  for (auto& client : clients) {
    client = std::async(std::launch::async, [&] {
      absl::Status status;
      while (status.ok()) status = session->Run({{}, {"count"}}).status();
      return status;
    });
  }
  while (session->Run({{}, {"count"}}).value().tensors[0].scalar<int64_t>() < 1000) continue;
  server = nullptr;
  for (auto& client : clients) EXPECT_ERROR(client.get(), kUnavailable, "");
}

TEST_F(ServerTest, StopFailsABlockedStepAndLeavesNoThreadOrTensor) {
  const auto value = g_.Placeholder("value", DataType::kFloat);
  const auto v = g_.Op("VariableV2").Attr("dtype", DataType::kFloat).Attr("shape", Shape());
  g_.Op("Block")
      .After({g_.Op("Assign", {v.On("/job:worker"), value})})
      .On("/job:ps")
      .Named("block");
  for (int life = 0; life < 2; ++life) {
    config_.Clear();
    const auto ps = StartTask("ps");
    const auto worker = StartTask("worker");
    auto session = NewSession(*worker);
    std::promise<void> started;
    Block::started = &started;
    const GrpcSession::Step step{{{"value", Tensor::Scalar(1.0F)}}, {}, {"block"}};
    auto blocked = std::async(std::launch::async, [&] { return session->Run(step); });
    started.get_future().wait();
    EXPECT_FALSE(step.feeds[0].second.IsSoleOwner());

    (life == 0 ? ps : worker)->Stop();
    EXPECT_ERROR(blocked.get(), kUnavailable, "");
    (life == 0 ? worker : ps)->Stop();
    EXPECT_TRUE(step.feeds[0].second.IsSoleOwner());
    session = nullptr;
    EXPECT_EQ(NumThreadsLeft(), 0);
  }
}

}  // namespace
}  // namespace tensord
