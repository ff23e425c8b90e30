#include "tensord/runtime/rendezvous/remote_rendezvous.h"

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/testing/fake_cluster.h"

namespace tensord {
namespace {

class RemoteRendezvousTest : public testing::Test {
 protected:
  FakeCluster cluster_;
  RendezvousMgr steps_;
  RpcLog log_;
  RemoteRendezvous rendezvous_{{steps_, log_, cluster_.workers, this}, 5};
  const Edge from_ps_{kPsTask + kCpu, FakeWorker::kIncarnation, kLocalTask + kCpu, "x"};
  LaterOr<Tensor> received_;
};

TEST_F(RemoteRendezvousTest, AnEdgeWithinTheTaskStaysThere) {
  const Edge edge(kLocalTask + kCpu, 1, kLocalTask + "/device:CPU:1", "x");
  rendezvous_.Recv(edge, {}, received_.callback());
  ASSERT_OK(rendezvous_.Send(edge, {}, Tensor::Scalar(3)));
  EXPECT_EQ(received_.get()->scalar<int>(), 3);
  EXPECT_TRUE(rendezvous_.End(/*may_clean_up=*/true));
}

TEST_F(RemoteRendezvousTest, AsksAStockTaskByKeyAndLogsOnRequest) {
  cluster_.ps->on.RecvTensor.Gives(ReceivedTensor{Tensor::Scalar(3)});
  log_.Serve(FromText<tensorflow::LoggingRequest>("enable_rpc_logging: true"));
  rendezvous_.Recv(from_ps_, {9, 2}, received_.callback());
  EXPECT_EQ(received_.get()->scalar<int>(), 3);
  const auto request = cluster_.ps->on.RecvTensor.requests(1)[0];
  EXPECT_EQ(request.step_id(), 5);
  EXPECT_EQ(request.rendezvous_key(), from_ps_.Key({9, 2}));
  EXPECT_EQ(log_.Serve(FromText<tensorflow::LoggingRequest>("fetch_step_id: 5")).step_size(), 1);
}

TEST_F(RemoteRendezvousTest, CleanupEndsAWaitForAPeer) {
  cluster_.ps->on.RecvTensor.Blocks();
  rendezvous_.Recv(from_ps_, {}, received_.callback());
  steps_.Cleanup(5);
  EXPECT_ERROR(received_.get(), kAborted, "Cleanup 5");
}

TEST_F(RemoteRendezvousTest, ATaskOutsideTheClusterIsAnError) {
  const Edge edge(TaskName("other", 0) + kCpu, 1, kLocalTask + kCpu, "x");
  rendezvous_.Recv(edge, {}, received_.callback());
  EXPECT_ERROR(received_.get(), kNotFound, "worker /job:other");
}

}  // namespace
}  // namespace tensord
