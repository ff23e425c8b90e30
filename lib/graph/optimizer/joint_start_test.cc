#include "tensord/lib/graph/optimizer/joint_start.h"

#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gtest/gtest.h"
#include "tensord/lib/graph/testing/graph_testing.h"

namespace tensord {
namespace {

// The members are `a` and `b`.
bool CanStart(std::string_view nodes) {
  constexpr std::string_view kReceives = "x = _Recv() EDGE\n y = _Recv() EDGE\n";
  constexpr std::string_view kEdge =
      "tensor_name='t' send_device='s' recv_device='r' send_device_incarnation=1";
  Graph graph = ImportGraph(absl::StrReplaceAll(absl::StrCat(kReceives, nodes), {{"EDGE", kEdge}}));
  const EdgeIndex edges(graph);
  return CanStartJointly(graph, edges, {*graph.Find("a"), *graph.Find("b")});
}

TEST(JointStartTest, NoPathMayLeaveTheMembersAndComeBack) {
  EXPECT_TRUE(CanStart("a = Neg(x)\n b = Add(a, y)"));
  EXPECT_FALSE(CanStart("a = Neg(x)\n between = NoOp(^a)\n b = Neg(y, ^between)"));
}

TEST(JointStartTest, NoSendMayComeToWaitForAnotherReceive) {
  EXPECT_TRUE(CanStart("a = Neg(x)\n b = Add(a, y)\n out = _Send(b) EDGE"));
  EXPECT_TRUE(CanStart("a = Add(x, y)\n b = Neg(y)\n out = _Send(a) EDGE"));
  // Another task may make `y` from what this sends.
  EXPECT_FALSE(CanStart("a = Neg(x)\n b = Add(a, y)\n out = _Send(a) EDGE"));
}

}  // namespace
}  // namespace tensord
