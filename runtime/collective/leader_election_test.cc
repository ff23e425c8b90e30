#include "tensord/runtime/collective/leader_election.h"

#include <memory>
#include <string>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/testing/fake_cluster.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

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
