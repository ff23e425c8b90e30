#include "tensord/lib/graph/optimizer/optimizer.h"

#include <initializer_list>
#include <string>

#include "gtest/gtest.h"
#include "tensord/lib/graph/testing/graph_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

struct Case {
  std::string graph;
  std::string expected;  // What `out` computes.
};

void Check(std::initializer_list<Case> cases) {
  ThreadPool pool(1);
  for (const auto& [text, expected] : cases) {
    Graph graph = PlacedGraph(R"(
        x = Placeholder()
        p = Placeholder() dtype=DT_BOOL
        ref = VariableV2()
        one = Const() value=1
        a = RandomUniform(size) T=DT_INT32
        b = RandomUniform(size) T=DT_INT32
        size = Placeholder() dtype=DT_INT32
        )" + text);
    NameSource names;
    ASSERT_OK(Optimize(graph, {&pool}, names));
    EXPECT_OK(graph.CheckEdges());
    EXPECT_EQ(Expression(graph, "out"), expected) << text;
  }
}

std::string FillOf(const char* size) {
  return absl::StrCat("n = Const() dtype=DT_INT32 value=<dtype:DT_INT32,int_val:", size,
                      ">\nf = Fill(n, one)\nout = Abs(f)");
}

TEST(OptimizerTest, FoldsConstantsThatAreSmallAndComputable) {
  Check({{"s = Add(one, one)\nn = Neg(s)\nout = Add(x, n)", "Add(x, -2)"},
         {"n = Neg(one)\ns = Add(one, n)\nbad = Neg(s)\nout = Abs(bad)", "Abs(Neg(0))"},
         {"no_kernel = Exp(one)\nout = Abs(no_kernel)", "Abs(Exp(1))"},
         {"out = Neg(one)", "Neg(1)"},
         {FillOf("100"), "Abs(0)"},
         {FillOf("100000"), "Abs(Fill(Const, 1))"},
         {FillOf("2000000000"), "Abs(Fill(Const, 1))"}});
}

TEST(OptimizerTest, AFoldedConstantWaitsForWhatItsNodesDid) {
  Check({{"c = Const(^a) value=2\ns = Add(c, one, ^b)\nout = Abs(s)", "Abs(3(^a, ^b))"}});
}

TEST(OptimizerTest, BypassesOnlyIdleIdentities) {
  Check({{"i = Identity(x)\nj = StopGradient(i)\nout = Abs(j)", "Abs(x)"},
         {"i = Identity(a)\nout = NoOp(^i)", "NoOp(^a)"},
         {"i = Identity(a) @/job:ps\nout = Abs(i) @/job:ps", "Abs(RandomUniform(size))"},
         {"i = Identity(a) @/job:ps\nout = Abs(i)", "Abs(Identity(RandomUniform(size)))"},
         {"i = Identity(ref)\nout = Abs(i)", "Abs(Identity(VariableV2))"},
         {"i = Identity(x, ^a)\nout = Abs(i)", "Abs(Identity(x, ^a))"},
         {"s = Switch(x, p)\ni = Identity(s:1)\nout = NoOp(^i)", "NoOp(^i)"},
         {"out_too = Identity(x)\nout = Abs(out_too)", "Abs(Identity(x))"}});
}

TEST(OptimizerTest, VariablesDoNotShareTheFillThatInitializesThem) {
  const std::string fills = "m = Fill(size, x)\nn = Fill(size, x)\n";
  const std::string assignments = "i = Identity(n)\nu = Assign(ref, m)\nv = Assign(ref, i)\n";
  Check({{fills + "out = NoOp(^m, ^n)", "NoOp(^m)"},
         {fills + assignments + "out = NoOp(^m, ^n, ^u, ^v)", "NoOp(^m, ^n, ^u, ^v)"}});
}

TEST(OptimizerTest, MergesOnlyEqualPureNodes) {
  const std::string both = "\nout = NoOp(^m, ^n)";
  Check({{"m = Abs(x)\nn = Abs(x)" + both, "NoOp(^m)"},
         {"m = Abs(x)\nn = Abs(x) @/job:ps" + both, "NoOp(^m, ^n)"},
         {"m = Abs(x)\nn = Abs(x, ^a)" + both, "NoOp(^m, ^n)"},
         {"m = MatMul(x, x)\nn = MatMul(x, x) transpose_a=true" + both, "NoOp(^m, ^n)"},
         {"m = AssignAdd(ref, x)\nn = AssignAdd(ref, x)" + both, "NoOp(^m, ^n)"},
         {"m = Placeholder()\nn = Placeholder()" + both, "NoOp(^m, ^n)"},
         {"out = NoOp(^a, ^b)", "NoOp(^a, ^b)"}});
}

TEST(OptimizerTest, PrunesControlEdgesThatOrderNothing) {
  Check({{"out = Abs(x, ^x, ^one, ^a, ^a)", "Abs(x, ^a)"},
         {"m = NoOp(^a, ^b)\nn = NoOp(^m, ^x)\nout = NoOp(^n)", "NoOp(^a, ^b, ^x)"},
         {"n = NoOp(^a, ^b)\nout = NoOp(^n)\nout_too = NoOp(^n)", "NoOp(^n)"},
         {"c = Const(^a) value=2\nout = NoOp(^c)", "NoOp(^c)"},
         {"out = Merge(x, one, ^x)", "Merge(x, 1, ^x)"}});
}

}  // namespace
}  // namespace tensord
