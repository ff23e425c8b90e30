#include "tensord/lib/executor/kernel_cache.h"

#include <string>

#include "gtest/gtest.h"
#include "tensord/lib/graph/testing/graph_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

struct Idle {
  absl::Status operator()(Context& /*context*/) const { return absl::OkStatus(); }
};

class KernelCacheTest : public testing::Test {
 protected:
  KernelCacheTest() {
    EXPECT_OK(ops_.Declare("Idle() -> () {} stateful"));
    ops_.Add<Idle>("Idle").Add<Idle>("Const");
  }

  std::shared_ptr<const Kernel> Stateful(const std::string& name) {
    tensorflow::NodeDef node;
    node.set_name(name);
    node.set_op("Idle");
    return cache_.FindOrCreate(ops_, node, device_).value();
  }

  // Its one node is a thousand times `value`.
  Graph GraphOfConstant(int value) {
    tensorflow::GraphDef def = ParseGraph(absl::StrCat("table = Const() value=", value));
    auto& tensor = *def.mutable_node(0)->mutable_attr()->at("value").mutable_tensor();
    tensor.mutable_tensor_shape()->add_dim()->set_size(1000);
    Graph graph = Graph::FromGraphDef(def, ops_).value();
    cache_.constants().ShareDefinitions(graph);
    return graph;
  }
  std::shared_ptr<const Kernel> KernelOf(const Graph& graph) {
    return cache_.constants().FindOrCreate(ops_, *graph[0].def, device_).value();
  }

  OpRegistry ops_;
  const Device device_ = TestDevices().front();
  KernelCache cache_{/*max_unused=*/4};
};

TEST_F(KernelCacheTest, DropsTheOldestUnusedKernelsAndNoneInUse) {
  const auto in_use = Stateful("in_use");
  const std::weak_ptr<const Kernel> old = Stateful("old");
  const std::weak_ptr<const Kernel> popular = Stateful("popular");
  for (int i = 0; i < 100; ++i) {
    Stateful(absl::StrCat(i));
    Stateful("popular");
  }
  EXPECT_TRUE(old.expired());
  EXPECT_FALSE(popular.expired());
  EXPECT_EQ(Stateful("in_use"), in_use);
}

struct Inert {
  absl::Status operator()(Context& /*context*/) const { return absl::OkStatus(); }
};

TEST_F(KernelCacheTest, ByDefinitionItDropsStreamsButNoResources) {
  ASSERT_OK(ops_.Declare("Stream() -> (y: float) {seed: int} stateful"));
  ASSERT_OK(ops_.Declare("Table() -> (y: resource) {seed: int} stateful"));
  ops_.Add<Inert>("Stream").Add<Inert>("Table");
  KernelCache cache(KernelCache::ByDefinition(), /*max_unused=*/4);
  const auto make = [&](const char* op, int seed) -> std::weak_ptr<const Kernel> {
    tensorflow::NodeDef node;
    node.set_op(op);
    (*node.mutable_attr())["seed"].set_i(seed);
    return cache.FindOrCreate(ops_, node, device_).value();
  };
  const auto table = make("Table", 0);
  const auto stream = make("Stream", 0);
  for (int seed = 1; seed < 100; ++seed) make("Stream", seed);
  EXPECT_TRUE(stream.expired());
  EXPECT_FALSE(table.expired());
}

TEST_F(KernelCacheTest, OnlyEqualConstantsAreShared) {
  const Graph first = GraphOfConstant(1);
  const Graph second = GraphOfConstant(1);
  const auto kernel = KernelOf(first);
  EXPECT_EQ(second[0].def, first[0].def);
  EXPECT_EQ(KernelOf(second), kernel);

  const Graph other = GraphOfConstant(2);
  EXPECT_NE(other[0].def, first[0].def);
  EXPECT_NE(KernelOf(other), kernel);
}

TEST_F(KernelCacheTest, AConstantGoesWithItsLastGraph) {
  std::weak_ptr<const void> definition;
  std::weak_ptr<const void> kernel;
  {
    const Graph graph = GraphOfConstant(1);
    definition = graph[0].def;
    kernel = KernelOf(graph);
  }
  EXPECT_TRUE(definition.expired());
  EXPECT_TRUE(kernel.expired());
}

}  // namespace
}  // namespace tensord
