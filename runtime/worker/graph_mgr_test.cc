#include "tensord/runtime/worker/graph_mgr.h"

#include "gtest/gtest.h"
#include "tensord/lib/executor/kernel_cache.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/core/devices.h"
#include "tensord/runtime/testing/fake_cluster.h"

namespace tensord {
namespace {

TEST(GraphMgr, AGraphOutlivesItsHandleOnlyForThoseWhoHoldIt) {
  FakeCluster cluster;
  RendezvousMgr steps;
  const auto env = std::make_shared<ExecutorEnv>(ExecutorEnv{&cluster.ops,
                                                             &cluster.pool,
                                                             NewCpuDevices(kLocalTask, 1),
                                                             {},
                                                             std::make_shared<KernelCache>()});
  GraphMgr graphs(steps);
  const Edge feed(kLocalTask + kCpu, 1, kLocalTask + kCpu, "x");
  const Edge out(kLocalTask + kCpu, 1, kPsTask + kCpu, "y");
  tensorflow::RegisterGraphRequest request;
  *request.mutable_graph_def() = FromText<tensorflow::GraphDef>(RelayGraph(feed, out));
  ASSERT_OK_AND_ASSIGN(const std::string handle, graphs.Register(env, request));
  ASSERT_OK_AND_ASSIGN(const auto graph, graphs.Find(handle));

  EXPECT_OK(graphs.Deregister(handle));
  EXPECT_ERROR(graphs.Find(handle), kAborted, "Graph handle is not found: " + handle);
  EXPECT_ERROR(graphs.Deregister(handle), kAborted, "Graph handle is not found");
  EXPECT_EQ(graph->feeds.at(feed.id()), "x");

  request.mutable_graph_def()->mutable_node(0)->set_op("Unheard");
  EXPECT_ERROR(graphs.Register(env, request), kNotFound, "Op type not registered 'Unheard'");
}

}  // namespace
}  // namespace tensord
