#include "tensord/lib/graph/ir/graph.h"

#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/lib/graph/ir/graph_export.h"
#include "tensord/lib/graph/testing/graph_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

absl::Status Import(const std::string& text) {
  return Graph::FromGraphDef(ParseGraph("x = Placeholder()\n" + text), TestOps()).status();
}

TEST(GraphTest, NodesMayComeInAnyOrder) {
  const Graph graph = ImportGraph(R"(
      z = Add(y, x:0, ^x)
      y = Neg(x)
      x = Placeholder())");
  EXPECT_EQ(Expression(graph, "z"), "Add(Neg(x), x, ^x)");
  EXPECT_EQ(graph.TopologicalOrder().value(), (std::vector<NodeId>{2, 1, 0}));
}

TEST(GraphTest, RejectsMalformedGraphs) {
  EXPECT_ERROR(Import("y = HomeMade(x)"), kNotFound, "Op type not registered 'HomeMade'");
  EXPECT_ERROR(Import("x = NoOp()"), kInvalidArgument, "'x' is not unique");
  EXPECT_ERROR(Import("a;b = NoOp()"), kInvalidArgument, "invalid characters");
  EXPECT_ERROR(Import("y = Enter(x)"), kInvalidArgument, "missing attr 'frame_name'");
  EXPECT_ERROR(Import("y = Neg(absent)"), kInvalidArgument, "Unknown input node 'absent'");
  EXPECT_ERROR(Import("y = Neg(x:1)"), kOutOfRange, "invalid output 1");
  EXPECT_ERROR(Import("y = Neg(x, x)"), kInvalidArgument, "has 2 inputs");
  EXPECT_ERROR(Import("y = Neg(^x, x)"), kInvalidArgument, "must come after");
  EXPECT_ERROR(Import("y = Neg(x) T=DT_INT32"), kInvalidArgument, "expected int32");
  EXPECT_ERROR(Import("y = Assign(x, x)"), kInvalidArgument, "expected float_ref");
  EXPECT_ERROR(Import("y = Add(x, z)\nz = Neg(y)"), kInvalidArgument, "cycle");
  EXPECT_ERROR(Import("y = Neg(x, ^y)"), kInvalidArgument, "cycle");
}

TEST(GraphTest, AcceptsReadReferencesAndBackEdges) {
  EXPECT_OK(Import("v = VariableV2()\ny = Neg(v)"));
  EXPECT_OK(Import("m = Merge(x, n)\nn = NextIteration(m)"));
}

TEST(GraphTest, TruncateUndoesAFailedImport) {
  Graph graph = ImportGraph("x = Placeholder()");
  EXPECT_FALSE(graph.Import(ParseGraph("y = Neg(x)\nx = NoOp()")).ok());
  graph.Truncate(1);
  EXPECT_EQ(graph.Find("x"), 0);
  EXPECT_OK(graph.Import(ParseGraph("y = Neg(x)")));
}

TEST(GraphTest, LaterImportsReadWhatReplacedANode) {
  Graph graph = ImportGraph("x = Placeholder()\ny = Neg(x)");
  graph.Replace(1, {{0, 0}}, {0});
  ASSERT_OK(graph.Import(ParseGraph("z = Square(y, ^y)")));
  EXPECT_EQ(Expression(graph, "z"), "Square(x, ^y)");
  EXPECT_EQ(Expression(graph, "y"), "NoOp(^x)");
}

TEST(GraphTest, RemoveUnusedKeepsWhatKeptNodesNeed) {
  Graph graph = PlacedGraph("a = NoOp()\nb = NoOp()\nx = Placeholder()\nout = Neg(x, ^b)");
  graph.RemoveUnused();
  EXPECT_EQ(graph.size(), 3);
  EXPECT_EQ(Expression(graph, "out"), "Neg(x, ^b)");
}

TEST(GraphTest, ExportLeavesOutDefaultsAndUnusedFunctions) {
  const tensorflow::GraphDef def = ExportGraph(ImportGraph(R"(
      def Used(x: float) -> (y: float)
      return x
      def Unused(x: float) -> (y: float)
      return x
      x = Placeholder()
      y = MatMul(x, x, ^x) transpose_a=false transpose_b=true _class=loc:@x
      z = Used(y))"));
  EXPECT_EQ(def.node(1).input(2), "^x");
  EXPECT_EQ(def.node(1).attr().size(), 2);
  EXPECT_TRUE(def.node(1).attr().contains("transpose_b"));
  ASSERT_EQ(def.library().function_size(), 1);
  EXPECT_EQ(def.library().function(0).signature().name(), "Used");
}

}  // namespace
}  // namespace tensord
