#include "tensord/lib/graph/function_graph.h"

#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/lib/graph/testing/graph_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

absl::StatusOr<FunctionGraph> Build(const char* name, const FunctionGraph::Options& options) {
  FunctionLibrary library;
  RETURN_IF_ERROR(library.Add(ParseGraph(R"(
      def Update(v: resource; x: float; unused: int32) -> (y: float) stateful
      add = AssignAddVariableOp(v, x)
      n = Neg(x) @/gpu:0
      return n:y:0
      def Afar(x: float) -> (y: float)
      n = Neg(x) @/job:worker
      return n:y:0)")
                                  .library()));
  tensorflow::NameAttrList function;
  function.set_name(name);
  return FunctionGraph::Build(function, library, options);
}

FunctionGraph::Options OnPs1() {
  FunctionGraph::Options options;
  options.ops = &TestOps();
  options.devices = TestDevices();
  options.default_device = TestDevices()[kPs1].name;
  return options;
}

Graph Part(const FunctionGraph& function, int index) {
  return Graph::FromGraphDef(function.partitions.at(index).graph, TestOps()).value();
}

TEST(FunctionGraphTest, OpsGoToTheirResourcesAndTheEndsStayWithTheCaller) {
  FunctionGraph::Options options = OnPs1();
  options.resource_devices[0] = TestDevices()[kPs0].name;
  ASSERT_OK_AND_ASSIGN(const FunctionGraph function, Build("Update", options));
  EXPECT_EQ(function.result_types, std::vector<DataType>{DataType::kFloat});
  EXPECT_EQ(function.partitions.at(0).task, "/job:ps/replica:0/task:1");
  EXPECT_EQ(NodesWithOp(Part(function, 0), "_Arg").size(), 3);
  EXPECT_EQ(Expression(Part(function, 0), "_retval_0"), "_Retval(Neg(_Arg))");
  ASSERT_EQ(function.partitions.at(1).feeds.size(), 1);
  EXPECT_EQ(function.partitions[1].feeds[0].index, 0);

  const auto name_of_update = [](const Graph& part) {
    return part[NodesWithOp(part, "AssignAddVariableOp").at(0)].name();
  };
  EXPECT_NE(name_of_update(Part(function, 1)),
            name_of_update(Part(Build("Update", options).value(), 1)));
}

TEST(FunctionGraphTest, FailsForADeviceThatIsNotKnown) {
  FunctionGraph::Options options = OnPs1();
  EXPECT_EQ(Build("Afar", options).value().partitions.size(), 2);
  options.devices = {TestDevices()[kPs1]};
  EXPECT_EQ(Build("Update", options).value().partitions.size(), 1);
  EXPECT_ERROR(Build("Afar", options), kInvalidArgument, "Cannot assign a device for operation n");
  options.resource_devices[0] = TestDevices()[kPs0].name;
  EXPECT_ERROR(Build("Update", options), kInvalidArgument, "its resource is on /job:ps");
}

}  // namespace
}  // namespace tensord
