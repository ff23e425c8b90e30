#include "tensord/runtime/core/worker_cache.h"

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/testing/fake_cluster.h"

namespace tensord {
namespace {

TEST(WorkerCache, GivesTheLocalWorkerItselfAndDialsOthersOnce) {
  FakeCluster cluster;
  std::vector<std::string> dialed;
  WorkerCache cache(cluster.addresses, kLocalTask, cluster.local, [&](const std::string& address) {
    dialed.push_back(address);
    return cluster.ps;
  });
  EXPECT_EQ(cache.Find(kLocalTask)->get(), &cluster.local);
  for (int i = 0; i < 2; ++i) EXPECT_EQ(*cache.Find(kPsTask), cluster.ps);
  EXPECT_EQ(dialed, std::vector<std::string>{"ps:1"});
  EXPECT_ERROR(cache.Find(TaskName("ps", 1)), kNotFound, "worker /job:ps/replica:0/task:1");
}

TEST(WorkerCache, JoinsAnotherClusterUnderAnotherName) {
  FakeCluster cluster;
  const tensorflow::ClusterDef other = ParseClusterSpec("boss|local:1").value();
  ASSERT_OK_AND_ASSIGN(const auto cache, cluster.workers->ForCluster(other, TaskName("boss", 0)));
  EXPECT_EQ(cache->Find(TaskName("boss", 0))->get(), &cluster.local);
  EXPECT_ERROR(cache->Find(kLocalTask), kNotFound, "");
  EXPECT_ERROR(cluster.workers->ForCluster(other, kPsTask), kInvalidArgument, kPsTask);
}

}  // namespace
}  // namespace tensord
