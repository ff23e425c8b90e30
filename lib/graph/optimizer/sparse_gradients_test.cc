#include "tensord/lib/graph/optimizer/sparse_gradients.h"

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_replace.h"
#include "gtest/gtest.h"
#include "tensord/lib/graph/testing/graph_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

constexpr std::string_view kUpdate = R"(
    ids = Placeholder() dtype=DT_INT32 @/job:worker
    rows = Placeholder() dtype=DT_FLOAT @/job:worker
    barrier = NoOp() @/job:ps/task:0
    one = Const() dtype=DT_INT32 value=1 @/job:ps/task:0
    unique = Unique(ids) T=DT_INT32 out_idx=DT_INT32 @/job:ps/task:0
    shape = Shape(unique) T=DT_INT32 out_type=DT_INT32 @/job:ps/task:0
    count = StridedSlice(shape, one, one, one) T=DT_INT32 Index=DT_INT32 @/job:ps/task:0
    sum = UnsortedSegmentSum(rows, unique:1, count) Tindices=DT_INT32 Tnumsegments=DT_INT32 @/job:ps/task:0
    table = VarHandleOp() @/job:ps/task:0
    out = ResourceScatterAdd(table, unique, sum) Tindices=DT_INT32)";

// With `from` replaced by `to` in its text.
Graph RewrittenUpdate(std::string_view from = "", std::string_view to = "") {
  Graph graph = PlacedGraph(absl::StrReplaceAll(kUpdate, {{from, to}}));
  NameSource names;
  SumSparseGradientsAtSource(graph, TestDeviceSet(), names);
  EXPECT_OK(graph.CheckEdges());
  return graph;
}

std::vector<DeviceId> DevicesOfSum(const Graph& graph) {
  std::vector<DeviceId> devices;
  for (const char* name : {"unique", "shape", "count", "sum"}) {
    devices.push_back(NodeNamed(graph, name).device);
  }
  return devices;
}

TEST(SparseGradientsTest, TheSumMovesToTheRowsAndItsIndicesLeaveWithIt) {
  const Graph graph = RewrittenUpdate();
  EXPECT_EQ(DevicesOfSum(graph), std::vector<DeviceId>(4, kWorker));
  const Node& update = NodeNamed(graph, "out");
  EXPECT_EQ(update.device, kPs0);
  const Node& indices = graph[update.inputs[1].node];
  EXPECT_EQ(indices.device, kWorker);
  EXPECT_EQ(Expression(graph, indices.name()), "Identity(Unique(ids), ^sum)");
}

TEST(SparseGradientsTest, ItStaysIfMovingWouldSendMore) {
  const std::string_view changes[][2] = {
      {"DT_INT32 @/job:worker", "DT_INT32 @/job:ps/task:0"},
      {"DT_FLOAT @/job:worker", "DT_FLOAT @/job:ps/task:0/cpu:1"},
      {"Unique(ids)", "Unique(ids, ^barrier)"},
      {"one = Const()", "one = Const(^barrier)"},
      {"Shape(unique)", "Shape(ids)"},
  };
  for (const auto& [from, to] : changes) {
    EXPECT_EQ(DevicesOfSum(RewrittenUpdate(from, to)), std::vector<DeviceId>(4, kPs0)) << to;
  }
}

}  // namespace
}  // namespace tensord
