#include "tensord/lib/graph/optimizer/checkpoint_streaming.h"

#include <string>
#include <string_view>

#include "gtest/gtest.h"
#include "tensord/lib/graph/testing/graph_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

// What the node "x" runs afterwards.
std::string OpOfX(std::string_view nodes) {
  OpRegistry ops;
  EXPECT_OK(ops.Declare("_LendVariableOp(resource: resource) -> (value: dtype) {dtype: type}"));
  EXPECT_OK(ops.Declare(
      "_RestoreOver(a: string; b: string; c: string; variables: Tvariables) -> (tensors: dtypes) "
      "{dtypes: list(type); Tvariables: list(type); outputs: list(int)}"));
  constexpr std::string_view kCommon = R"(
      s = Placeholder() dtype=DT_STRING
      v = VarHandleOp() shape=<>
      other = NoOp())";
  Graph graph = Graph::FromGraphDef(ParseGraph(absl::StrCat(kCommon, "\n", nodes)), ops).value();
  EXPECT_OK(StreamCheckpoints(graph));
  EXPECT_OK(graph.CheckEdges());
  return NodeNamed(graph, "x").op();
}

TEST(StreamCheckpoints, PostponesAReadOnlyIfNothingCanTell) {
  const std::string save = R"(
      x = ReadVariableOp(v)
      same = Identity(x)
      save = SaveV2(s, s, s, same) dtypes=[DT_FLOAT]
  )";
  EXPECT_EQ(OpOfX(save), "_LendVariableOp");
  EXPECT_EQ(OpOfX(save + "end = NoOp(^x, ^save)"), "_LendVariableOp");
  EXPECT_EQ(OpOfX(save + "end = NoOp(^same)"), "ReadVariableOp");
  EXPECT_EQ(OpOfX(save + "also = Neg(x)"), "ReadVariableOp");
}

TEST(StreamCheckpoints, AdvancesAnAssignmentOnlyIfNothingCanTell) {
  const std::string restore = R"(
      x = RestoreV2(s, s, s) dtypes=[DT_FLOAT]
      same = Identity(x)
  )";
  EXPECT_EQ(OpOfX(restore + "a = AssignVariableOp(v, same)"), "_RestoreOver");
  EXPECT_EQ(OpOfX(restore + "a = AssignVariableOp(v, same, ^other)"), "RestoreV2");
  EXPECT_EQ(OpOfX(restore + "a = AssignVariableOp(v, same)\n also = Neg(same)"), "RestoreV2");
  EXPECT_EQ(OpOfX(restore + "a = AssignAddVariableOp(v, same)"), "RestoreV2");
}

}  // namespace
}  // namespace tensord
