#include "tensord/runtime/collective/resolver.h"

#include <memory>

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

}  // namespace
}  // namespace tensord
