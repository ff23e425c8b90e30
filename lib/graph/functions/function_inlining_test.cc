#include "tensord/lib/graph/functions/function_inlining.h"

#include <string>

#include "gtest/gtest.h"
#include "tensord/lib/graph/ir/frames.h"
#include "tensord/lib/graph/testing/graph_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

constexpr char kFunctions[] = R"(
    def Negate(x: float) -> (y: float)
    n = Neg(x) @/job:ps
    return n:y:0
    def Same(x: float) -> (y: float)
    return x
    def Store(v: resource; x: float) -> (y: float) stateful
    assign = AssignVariableOp(v, x)
    return x
    def Descend(x: float) -> (y: float)
    deeper = Descend(x)
    return deeper:y:0
    def Broken(x: float) -> (y: float)
    return absent
    def Positive(x: float; v: resource) -> (y: bool)
    zero = Const() value=0
    test = Greater(x, zero:output:0)
    return test:z:0
    def Shrink(x: float; v: resource) -> (y: float; w: resource)
    read = ReadVariableOp(v)
    less = Sub(x, read:value:0)
    return less:z:0, v
    def One(x: float) -> (y: float)
    one = Const() value=1
    return one:output:0
    def Reset(x: float; v: resource) -> (y: float; w: resource)
    call = One(x)
    return call:y:0, v
    x = Placeholder()
    flag = Placeholder() dtype=DT_BOOL
    index = Placeholder() dtype=DT_INT32
    v = VarHandleOp() @/job:ps/task:1
    )";
constexpr char kOneFloat[] = " Tin=[DT_FLOAT] Tout=[DT_FLOAT] ";
constexpr char kLowered[] = " _lower_using_switch_merge=true\n";

template <typename... Parts>
Graph Inlined(const Parts&... parts) {
  Graph graph = PlacedGraph(absl::StrCat(kFunctions, parts...));
  EXPECT_OK(graph.CheckEdges());
  EXPECT_OK(Frames::Analyze(graph));
  return graph;
}

NodeId Only(const Graph& graph, const char* op) {
  EXPECT_EQ(NodesWithOp(graph, op).size(), 1) << op;
  return NodesWithOp(graph, op).at(0);
}

bool DependsOn(const Graph& graph, NodeId node, NodeId source) {
  return graph.Ancestors({node})[source];
}

TEST(FunctionInliningTest, BodiesKeepTheirDevices) {
  const Graph graph =
      Inlined("a = PartitionedCall(x) f=Negate @/task:1", kOneFloat, "\nb = Same(a)\ny = Abs(b)");
  EXPECT_EQ(Expression(graph, "y"), "Abs(Identity(Identity(Neg(x))))");
  EXPECT_EQ(graph[Only(graph, "Neg")].device, kPs1);
}

TEST(FunctionInliningTest, SideEffectsComeAfterTheInputsAndBeforeTheResults) {
  const Graph graph = Inlined("first = NoOp()\ncall = Store(v, x, ^first)\ny = Abs(call)");
  const NodeId assign = Only(graph, "AssignVariableOp");
  EXPECT_EQ(graph[assign].device, kPs1);
  EXPECT_TRUE(DependsOn(graph, assign, *graph.Find("first")));
  EXPECT_TRUE(DependsOn(graph, *graph.Find("y"), assign));
  EXPECT_TRUE(DependsOn(graph, *graph.Find("call"), assign));
}

TEST(FunctionInliningTest, LeavesWhatItMayNotOrCannotInline) {
  Only(Inlined("y = Descend(x)"), "Descend");
  Only(Inlined("y = Broken(x)"), "Broken");
  Only(Inlined("y = Negate(x) _noinline=true"), "Negate");
  Only(Inlined("y = PartitionedCall(x) f=Store", kOneFloat), "PartitionedCall");
  Only(Inlined("y = If(flag, x) Tcond=DT_BOOL then_branch=Same else_branch=Same", kOneFloat), "If");
  Only(Inlined("y = If(x, x) then_branch=Same else_branch=Same", kOneFloat, kLowered), "If");
}

TEST(FunctionInliningTest, EachBranchIsDeadUnlessItIsChosen) {
  for (const char* node : {"y = If(flag, x) Tcond=DT_BOOL else_branch=Same then_branch=Negate",
                           "y = Case(index, x) branches=Same,Negate"}) {
    const Graph graph = Inlined(node, kOneFloat, kLowered);
    const Node& merge = graph[graph.Resolve({*graph.Find("y"), 0})->node];
    ASSERT_EQ(merge.inputs.size(), 2);
    for (int branch = 0; branch < 2; ++branch) {
      const Node& result = graph[graph[merge.inputs[branch].node].inputs[0].node];
      EXPECT_EQ(result.op(), branch == 0 ? "Identity" : "Neg");
      const Output pivot = graph[result.controls.at(0)].inputs[0];
      EXPECT_EQ(graph[pivot.node].kind, OpKind::kSwitch);
      EXPECT_EQ(pivot.index, branch);
    }
  }
}

TEST(FunctionInliningTest, ACallInALoopStaysInItsFrame) {
  const Graph graph =
      Inlined("y = While(x, v) T=[DT_FLOAT,DT_RESOURCE] cond=Positive body=Reset", kLowered);
  const Frames frames = Frames::Analyze(graph).value();
  EXPECT_NE(frames.input_frame[NodesWithOp(graph, "Const").at(1)], kRootFrame);
}

TEST(FunctionInliningTest, ALoopCarriesOnlyWhatChanges) {
  const Graph graph =
      Inlined("y = While(x, v) T=[DT_FLOAT,DT_RESOURCE] cond=Positive body=Shrink", kLowered);
  const Node& read = graph[Only(graph, "ReadVariableOp")];
  EXPECT_EQ(read.device, kPs1);
  EXPECT_TRUE(graph[read.inputs[0].node].attr("is_constant").b());
  EXPECT_EQ(graph[read.controls.at(0)].inputs[0], (Output{Only(graph, "Switch"), 1}));
  EXPECT_EQ(graph[Only(graph, "Merge")].inputs[1].node, Only(graph, "NextIteration"));
  EXPECT_EQ(graph.Resolve({*graph.Find("y"), 0})->node, Only(graph, "Exit"));
}

}  // namespace
}  // namespace tensord
