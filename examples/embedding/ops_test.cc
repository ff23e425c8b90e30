#include <memory>
#include <thread>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/lib/graph/graph_builder.h"
#include "tensord/runtime/rpc/grpc_session.h"
#include "tensord/runtime/rpc/grpc_testlib.h"

namespace {

using tensord::GraphBuilder;
using tensord::GrpcSession;
using tensord::TestCluster;

class OpsTest : public testing::Test {
 protected:
  static absl::StatusOr<TestCluster> StartCluster() {
    TestCluster::Options options;
    options.num_tasks = 2;
    options.command = {SERVER_PATH};
    return TestCluster::Start(options);
  }

  void SetUp() override { ASSERT_TRUE(cluster_.ok()) << cluster_.status(); }

  std::unique_ptr<GrpcSession> Connect(const GraphBuilder& g) {
    return GrpcSession::Create(cluster_->target(0), g.Build().value()).value();
  }

  absl::StatusOr<TestCluster> cluster_ = StartCluster();
};

TEST_F(OpsTest, MovingAverageRemembersUntilItsTaskRestarts) {
  GraphBuilder g;
  g.Op("MovingAverage", {g.Const(8.0F)}).Attr("decay", 0.5).Named("y").On("/job:worker/task:1");
  const auto run = [](GrpcSession& session) {
    return session.Run({{}, {"y"}}).value().tensors[0].scalar<float>();
  };
  const auto session = Connect(g);
  EXPECT_EQ(run(*session), 4);
  EXPECT_EQ(run(*session), 6);

  ASSERT_TRUE(cluster_->Restart(1).ok());
  EXPECT_FALSE(session->Run({{}, {"y"}}).ok());
  EXPECT_EQ(run(*Connect(g)), 4);
}

TEST_F(OpsTest, MovingAverageRefusesABadDecay) {
  GraphBuilder g;
  g.Op("MovingAverage", {g.Const(8.0F)}).Attr("decay", 2).Named("y");
  const absl::Status status = Connect(g)->Run({{}, {"y"}}).status();
  EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument);
  EXPECT_THAT(status.message(), testing::HasSubstr("Want a decay in [0, 1), got 2"));
}

TEST_F(OpsTest, QuorumReleasesTwoStepsTogether) {
  GraphBuilder g;
  g.Op("Quorum").Attr("size", 2).Named("quorum");
  const auto session = Connect(g);
  const auto arrive = [&] {
    EXPECT_EQ(session->Run({{}, {}, {"quorum"}}).status(), absl::OkStatus());
  };
  std::thread other(arrive);
  arrive();
  other.join();
}

TEST_F(OpsTest, QuorumHoldsALoneStepUntilItsTimeout) {
  GraphBuilder g;
  g.Op("Quorum").Attr("size", 2).Named("quorum");
  GrpcSession::Step step{{}, {}, {"quorum"}};
  step.options.set_timeout_in_ms(100);
  EXPECT_EQ(Connect(g)->Run(step).status().code(), absl::StatusCode::kDeadlineExceeded);
}

}  // namespace
