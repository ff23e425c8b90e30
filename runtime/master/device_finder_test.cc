#include "tensord/runtime/master/device_finder.h"

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/testing/fake_cluster.h"

namespace tensord {
namespace {

DeviceFilters FiltersOf(const std::vector<std::string>& filters) {
  return DeviceFilters::Parse({filters.begin(), filters.end()}).value();
}

class FindDevicesTest : public testing::Test {
 protected:
  LaterOr<std::vector<ClusterTask>> Find() {
    LaterOr<std::vector<ClusterTask>> tasks;
    FindDevices(search_, cluster_.timer, tasks.callback());
    return tasks;
  }

  FakeCluster cluster_;
  DeviceSearch search_{cluster_.workers};
};

TEST_F(FindDevicesTest, NeverContactsAFilteredTaskAndKeepsItsOwn) {
  search_.filters = FiltersOf({"/job:ps/task:1"});
  const auto tasks = Find();
  ASSERT_EQ(tasks.get()->size(), 1);
  EXPECT_EQ(tasks.get()->front().devices[0].name(), kLocalTask + kCpu);
  EXPECT_TRUE(cluster_.ps->on.GetStatus.requests().empty());
}

TEST_F(FindDevicesTest, ATaskOfAnotherNameIsRenamedOrElseTheRightOneIsWaitedFor) {
  const auto started_as = [](const std::string& task) {
    tensorflow::GetStatusResponse status;
    status.add_device_attributes()->set_name(task + kCpu);
    return status;
  };
  cluster_.ps->on.GetStatus.Gives(started_as("/job:other/replica:0/task:4"));
  const auto waiting = Find();
  search_.rename = true;
  EXPECT_EQ(Find().get()->back().devices[0].name(), kPsTask + kCpu);
  cluster_.ps->on.GetStatus.requests(3);
  EXPECT_FALSE(waiting.ready());
  cluster_.ps->on.GetStatus.Gives(started_as(kPsTask));
  EXPECT_EQ(waiting.get()->back().devices[0].name(), kPsTask + kCpu);
}

TEST_F(FindDevicesTest, WaitsForALateTaskUntilCancelled) {
  cluster_.ps->on.GetStatus.Blocks();
  const auto tasks = Find();
  EXPECT_FALSE(tasks.ready());
  search_.cancellation.Cancel(DeadlineExceeded("too late"));
  EXPECT_ERROR(tasks.get(), kDeadlineExceeded, "too late");
}

}  // namespace
}  // namespace tensord
