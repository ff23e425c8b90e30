#include "tensord/runtime/master/optional_tasks.h"

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/testing/fake_cluster.h"

namespace tensord {
namespace {

class OptionalTasksTest : public testing::Test {
 protected:
  std::shared_ptr<WorkerCache> WorkersOf(std::string_view job) {
    TaskAddresses cluster = Tasks("evaluator|e:1,ps|p:1;p:2,worker|w:1");
    const std::string task = TaskName(job, 0);
    WorkerCache::Options options{SplitOffOtherSide("evaluator", task, cluster), nullptr};
    return std::make_shared<WorkerCache>(
        cluster, task, fake_.local, [this](const std::string& /*address*/) { return fake_.ps; },
        options);
  }

  static TaskAddresses Tasks(std::string_view spec) {
    return AddressesOf(ParseClusterSpec(spec).value()).value();
  }

  FakeCluster fake_;
};

TEST_F(OptionalTasksTest, TheOtherSideCanBeReachedButIsNotListed) {
  const auto ps = WorkersOf("ps");
  EXPECT_EQ(ps->addresses(), Tasks("ps|p:1;p:2,worker|w:1"));
  EXPECT_EQ(ps->Find(TaskName("evaluator", 0)).value(), fake_.ps);
  EXPECT_EQ(WorkersOf("evaluator")->addresses(), Tasks("evaluator|e:1"));
}

TEST_F(OptionalTasksTest, ASessionHasTheJobsThatItNames) {
  const auto evaluator = WorkersOf("evaluator");
  tensorflow::ConfigProto config;
  tensorflow::GraphDef graph;
  graph.add_node()->set_device("/cpu:0");
  EXPECT_EQ(WithNamedTasks(evaluator, config, graph), evaluator);
  graph.add_node()->set_device("/job:ps/task:1");
  EXPECT_EQ(WithNamedTasks(evaluator, config, graph)->addresses(),
            Tasks("evaluator|e:1,ps|p:1;p:2"));
  config.add_device_filters("/job:worker");
  EXPECT_EQ(WithNamedTasks(evaluator, config, {})->addresses(), Tasks("evaluator|e:1,worker|w:1"));
}

}  // namespace
}  // namespace tensord
