#include "tensord/runtime/collective/resolver.h"

#include <memory>
#include <string>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/testing/fake_cluster.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

class ResolverTest : public testing::Test {
 protected:
  ResolverTest() {
    ps_.GetStatus.Gives(FromText<tf::GetStatusResponse>("tensord_link_version: 1"));
    resolver_->NameLeader("/job:ps/task:0");
  }
  absl::Status Resolve(int group_key) {
    tf::CompleteInstanceRequest request;
    request.set_group_key(group_key);
    request.set_group_size(2);
    LaterOr<tf::CompleteInstanceResponse> members;
    resolver_->Resolve(Device{kLocalTask + kCpu}, request, {}, members.callback());
    return members.get().status();
  }

  FakeCluster cluster_;
  decltype(FakeWorker::on)& ps_ = cluster_.ps->on;
  const std::shared_ptr<Resolver> resolver_ =
      std::make_shared<Resolver>(cluster_.workers, cluster_.timer, absl::Hours(1));
};

TEST_F(ResolverTest, AnExecutionOfAKnownGroupCostsOneCall) {
  for (const int key : {1, 1, 2, 1}) ASSERT_OK(Resolve(key));
  EXPECT_EQ(ps_.GetStatus.requests().size(), 1);
  EXPECT_EQ(ps_.CompleteGroup.requests().size(), 2);
  EXPECT_EQ(ps_.CompleteInstance.requests().size(), 4);
  EXPECT_TRUE(ps_.CompleteGroup.requests()[0].tensord_member());
}

TEST_F(ResolverTest, AFailureIsNotRemembered) {
  ps_.CompleteGroup.Gives(Unavailable("down"));
  EXPECT_ERROR(Resolve(1), kUnavailable, "down");
  ps_.CompleteGroup.Gives(tf::CompleteGroupResponse());
  EXPECT_OK(Resolve(1));
  EXPECT_EQ(ps_.CompleteGroup.requests().size(), 2);
}

TEST_F(ResolverTest, TheNamedLeaderMustBeATensordTaskOfTheCluster) {
  ASSERT_OK(Resolve(1));
  resolver_->NameLeader(kLocalTask);
  EXPECT_ERROR(Resolve(1), kUnimplemented, "is a stock TensorFlow task");
  resolver_->NameLeader("/job:absent");
  EXPECT_ERROR(Resolve(1), kNotFound, "No collective group leader");
}

class LeaderElectionTest : public testing::Test {
 protected:
  // As the ps sees it, whose name comes second.
  LaterOr<std::string> Elect(const Cancellation& cancellation = {}) {
    LaterOr<std::string> leader;
    ElectGroupLeader(std::make_shared<WorkerCache>(cluster_.addresses, kPsTask, *cluster_.ps,
                                                   [&](const auto& /*address*/) { return first_; }),
                     cancellation, leader.callback());
    return leader;
  }

  FakeCluster cluster_;
  const std::shared_ptr<FakeWorker> first_ = std::make_shared<FakeWorker>(kLocalTask);
};

TEST_F(LeaderElectionTest, TheFirstTensordTaskByNameLeads) {
  const auto tensord = FromText<tf::GetStatusResponse>("tensord_link_version: 1");
  cluster_.ps->on.GetStatus.Gives(tensord);
  EXPECT_EQ(Elect().get().value(), kPsTask);
  first_->on.GetStatus.Gives(tensord);
  EXPECT_EQ(Elect().get().value(), kLocalTask);
}

TEST_F(LeaderElectionTest, WaitsForAnEarlierTaskUntilCancelled) {
  first_->on.GetStatus.Blocks();
  const Cancellation cancellation;
  const auto leader = Elect(cancellation);
  EXPECT_FALSE(leader.ready());
  cancellation.Cancel(Cancelled("left"));
  EXPECT_ERROR(leader.get(), kCancelled, "left");
}

}  // namespace
}  // namespace tensord
