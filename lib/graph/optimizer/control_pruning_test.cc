#include "tensord/lib/graph/optimizer/control_pruning.h"

#include <string>

#include "gtest/gtest.h"
#include "tensord/lib/graph/testing/graph_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

// How many control edges lead from the ps to the worker, once `nodes` have been added.
int RemoteWaits(const std::string& nodes) {
  Graph graph = PlacedGraph(R"(
      x = Placeholder() @/job:worker
      loss = Neg(x) @/job:worker
      v = VarHandleOp() @/job:ps/task:0
      update = AssignAddVariableOp(v, loss)
      barrier = NoOp(^update) @/job:worker
      )" + nodes);
  EXPECT_OK(DropFinalRemoteWaits(graph));
  graph.RemoveUnused();
  EXPECT_EQ(NodesWithOp(graph, "AssignAddVariableOp").size(), 1);
  int waits = 0;
  for (const Node& node : graph.nodes()) {
    for (const NodeId control : node.controls) waits += graph[control].device != node.device;
  }
  return waits;
}

TEST(DropFinalRemoteWaitsTest, ResultsThatShareABarrierOrComeFromANestedCallDoNotWait) {
  EXPECT_EQ(RemoteWaits("out = Identity(loss, ^barrier)\nout2 = Identity(x, ^barrier)"), 0);
  EXPECT_EQ(RemoteWaits("inner = Identity(loss, ^barrier)\nout = Identity(inner, ^update)"), 0);
}

TEST(DropFinalRemoteWaitsTest, WhatAnotherOpFollowsStillWaits) {
  EXPECT_EQ(RemoteWaits("inner = Identity(loss, ^barrier)\nout = Neg(inner)"), 1);
}

TEST(DropFinalRemoteWaitsTest, AReadOfAReferenceStillWaits) {
  EXPECT_EQ(RemoteWaits("r = VariableV2()\ninner = Identity(r)\nout = Identity(inner, ^barrier)"),
            1);
}

TEST(DropFinalRemoteWaitsTest, AResultThatMayBeDeadStillWaits) {
  EXPECT_EQ(RemoteWaits(R"(p = Placeholder() dtype=DT_BOOL
                           fork = Switch(loss, p)
                           out = Identity(fork, ^barrier))"),
            1);
}

}  // namespace
}  // namespace tensord
