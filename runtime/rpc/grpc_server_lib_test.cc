#include "tensord/runtime/rpc/grpc_server_lib.h"

#include <atomic>
#include <filesystem>
#include <future>
#include <iterator>
#include <utility>

#include "gtest/gtest.h"
#include "tensord/lib/graph/testing/graph_testing.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/core/cluster_spec.h"
#include "tensord/runtime/rpc/grpc_session.h"
#include "tensord/runtime/rpc/testing/port_testing.h"

namespace tensord {
namespace {

// Waits until its step is cancelled.
struct Block {
  Block() { ++num_alive; }
  Block(const Block&) = delete;
  ~Block() { --num_alive; }

  void operator()(Context& context, Done done) const {
    on_cancel = context.step().cancellation.OnCancel(std::move(done));
    started->set_value();
  }

  static inline std::atomic<int> num_alive = 0;
  static inline std::promise<void>* started = nullptr;
  mutable Cancellation::Subscription on_cancel;
};

class GrpcServerTest : public testing::Test {
 protected:
  static GrpcServer::Options TaskAt(const std::string& address) {
    GrpcServer::Options options;
    *options.server.mutable_cluster() = ParseClusterSpec("worker|" + address).value();
    options.server.set_job_name("worker");
    return options;
  }

  OpRegistry ops_;
  const std::string address_ = ReserveLoopbackAddress().value();
};

TEST_F(GrpcServerTest, PortZeroPicksAFreeOne) {
  GrpcServer server(ops_, TaskAt("127.0.0.1:0"));
  ASSERT_OK(server.Start());
  EXPECT_NE(server.target(), "grpc://127.0.0.1:0");
  EXPECT_OK(GrpcSession::Create(server.target(), {}));
  EXPECT_ERROR(server.Start(), kFailedPrecondition, "started already");
}

TEST_F(GrpcServerTest, APortInUseIsRefusedUntilItIsFree) {
  GrpcServer first(ops_, TaskAt(address_));
  GrpcServer second(ops_, TaskAt("localhost" + address_.substr(address_.find(':'))));
  ASSERT_OK(first.Start());
  EXPECT_ERROR(second.Start(), kUnavailable, address_ + ": Address already in use");
  first.Stop();
  EXPECT_OK(second.Start());
}

TEST_F(GrpcServerTest, RefusesAnImpossibleTask) {
  GrpcServer::Options options = TaskAt(address_);
  options.server.set_task_index(1);
  EXPECT_ERROR(GrpcServer(ops_, options).Start(), kInvalidArgument, "/job:worker/replica:0/task:1");
  options.server.set_task_index(0);
  for (const int count : {0, GrpcServer::kMaxCpuDevices + 1}) {
    (*options.server.mutable_default_session_config()->mutable_device_count())["CPU"] = count;
    EXPECT_ERROR(GrpcServer(ops_, options).Start(), kInvalidArgument, "CPU devices");
  }
}

TEST_F(GrpcServerTest, ServesTheMasterThatASubclassCreates) {
  class FrozenMaster final : public Master {
    using Master::Master;
    void ExtendSession(const CallOptions& /*options*/, tensorflow::ExtendSessionRequest /*request*/,
                       DoneWith<tensorflow::ExtendSessionResponse> done) override {
      done(Unimplemented("frozen"));
    }
  };
  class FrozenServer final : public GrpcServer {
    using GrpcServer::GrpcServer;
    std::unique_ptr<Master> CreateMaster(MasterEnv env, MasterOptions options) override {
      return std::make_unique<FrozenMaster>(std::move(env), std::move(options));
    }
  };
  FrozenServer server(ops_, TaskAt(address_));
  ASSERT_OK(server.Start());
  ASSERT_OK_AND_ASSIGN(const auto session, GrpcSession::Create(server.target(), {}));
  EXPECT_ERROR(session->Extend({}), kUnimplemented, "frozen");
}

TEST_F(GrpcServerTest, StopFailsABlockedStepAndLeavesNothing) {
  constexpr int kPoolThreads = 100;  // Far more than gRPC keeps for itself.
  const auto num_threads = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  ASSERT_OK(ops_.Declare("Block() -> () {} stateful"));
  ops_.Add<Block>("Block");
  GrpcServer::Options options = TaskAt(address_);
  options.server.mutable_default_session_config()->set_intra_op_parallelism_threads(kPoolThreads);
  GrpcServer server(ops_, options);
  for (int life = 0; life < 2; ++life) {
    std::promise<void> started;
    Block::started = &started;
    ASSERT_OK(server.Start());
    ASSERT_OK_AND_ASSIGN(const auto session,
                         GrpcSession::Create(server.target(), ParseGraph("block = Block()")));
    auto step = std::async(std::launch::async, [&] { return session->Run({{}, {}, {"block"}}); });
    started.get_future().wait();
    EXPECT_GT(num_threads(), kPoolThreads);
    server.Stop();
    EXPECT_ERROR(step.get(), kUnavailable, "");
    EXPECT_EQ(Block::num_alive, 0);
    EXPECT_LT(num_threads(), kPoolThreads);
  }
}

}  // namespace
}  // namespace tensord
