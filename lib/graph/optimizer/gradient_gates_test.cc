#include "tensord/lib/graph/optimizer/gradient_gates.h"

#include <string>

#include "gtest/gtest.h"
#include "tensord/lib/graph/testing/graph_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

// The ops that `out` needs before it can run. `weights` defines `w`, and `out` follows the gate.
std::string AwaitedOps(const std::string& weights, const std::string& out) {
  Graph graph = PlacedGraph(weights + R"(
      x = Const() value=1
      for_input = MatMul(x, w)
      for_weights = BiasAddGrad(x)
      gate = NoOp(^for_input, ^for_weights)
      )" + out);
  NameSource names;
  OpenGradientGates(graph, TestDeviceSet(), names);
  EXPECT_OK(graph.CheckEdges());
  std::string ops;
  for (const char* op : {"MatMul", "BiasAddGrad", "VariableV2", "ReadVariableOp"}) {
    if (!NodesWithOp(graph, op).empty()) absl::StrAppend(&ops, ops.empty() ? "" : " ", op);
  }
  return ops;
}

constexpr char kResource[] = "v = VarHandleOp()\nw = ReadVariableOp(v)";
constexpr char kGated[] = "out = Identity(for_weights, ^gate)";

TEST(GradientGatesTest, AGradientWaitsForTheReadsOfAnotherButNotForItsProduct) {
  EXPECT_EQ(AwaitedOps(kResource, kGated), "BiasAddGrad ReadVariableOp");
  EXPECT_EQ(AwaitedOps(kResource,
                       "out_value = Identity(merged)\nmerged = Identity(for_weights, ^for_input)"),
            "BiasAddGrad ReadVariableOp");
  EXPECT_EQ(AwaitedOps("v = VariableV2() @/job:ps\nw = Identity(v) @/job:ps", kGated),
            "BiasAddGrad VariableV2");
}

TEST(GradientGatesTest, AProductThatReadsAReferenceItselfIsAwaited) {
  EXPECT_EQ(AwaitedOps("v = VariableV2()\nw = Identity(v)", kGated),
            "MatMul BiasAddGrad VariableV2");
}

TEST(GradientGatesTest, OtherDependenciesStay) {
  EXPECT_EQ(AwaitedOps(kResource, "out = Identity(x, ^gate)"), "MatMul BiasAddGrad ReadVariableOp");
}

}  // namespace
}  // namespace tensord
