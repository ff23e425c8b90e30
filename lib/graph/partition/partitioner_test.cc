#include "tensord/lib/graph/partition/partitioner.h"

#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/lib/graph/ir/frames.h"
#include "tensord/lib/graph/testing/graph_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

Graph Cut(const std::string& text, const PartitionOptions& options = {}) {
  Graph graph = PlacedGraph("x = Placeholder() @/job:worker\n" + text);
  NameSource names;
  EXPECT_OK(PartitionByDevice(graph, TestDeviceSet(), options, names));
  // Each part must stand alone, and hold whole loops.
  for (TaskGraph& part : SplitByTask(graph, TestDeviceSet(), {})) {
    const absl::StatusOr<Graph> imported = Graph::FromGraphDef(part.graph, TestOps());
    EXPECT_OK(imported.ok() ? Frames::Analyze(*imported).status() : imported.status());
  }
  return graph;
}

size_t Transfers(const std::string& text) { return NodesWithOp(Cut(text), "_Send").size(); }

TEST(PartitionerTest, TheEndsOfAnEdgeAgree) {
  const Graph graph = Cut("out = Neg(x) @/job:ps/task:1");
  for (const char* op : {"_Send", "_Recv"}) {
    const Node& end = graph[NodesWithOp(graph, op).at(0)];
    EXPECT_EQ(end.attr("tensor_name").s(), "_S0/x");
    EXPECT_EQ(end.attr("send_device").s(), TestDevices()[kWorker].name);
    EXPECT_EQ(end.attr("send_device_incarnation").i(), 0xA);
    EXPECT_EQ(end.attr("recv_device").s(), TestDevices()[kPs1].name);
  }
}

TEST(PartitionerTest, DefaultAttrsAreSentOnlyInAnOldGraph) {
  const Graph graph = Cut("out = MatMul(x, x) transpose_a=false @/job:ps");
  const auto count = [&](int producer, const char* attr) {
    tensorflow::VersionDef versions;
    versions.set_producer(producer);
    size_t found = 0;
    for (const TaskGraph& part : SplitByTask(graph, TestDeviceSet(), versions)) {
      for (const tensorflow::NodeDef& node : part.graph.node()) found += node.attr().count(attr);
    }
    return found;
  };
  constexpr int kOf1Dot14 = 38;
  constexpr int kOf2Dot4 = 561;
  EXPECT_EQ(count(kOf1Dot14, "transpose_a"), 1);
  EXPECT_EQ(count(kOf1Dot14, "client_terminated"), 2);  // On the nodes that were added.
  EXPECT_EQ(count(kOf1Dot14, "grad_a"), 0);             // The client does not know it.
  EXPECT_EQ(count(kOf2Dot4, "transpose_a") + count(kOf2Dot4, "client_terminated"), 0);
}

TEST(PartitionerTest, SendsAsLittleAsItCan) {
  EXPECT_EQ(Transfers("out = Add(x, x) @/job:ps\nout2 = Neg(x) @/job:ps"), 1);
  EXPECT_EQ(Transfers("out = Neg(x) @/job:ps\nout2 = Neg(x) @/job:ps/cpu:1"), 2);
  EXPECT_EQ(Transfers("y = Neg(x)\nz = Neg(y)\nout = NoOp(^x, ^y, ^z) @/job:ps"), 1);
  EXPECT_EQ(Transfers("out = NoOp(^x) @/job:ps\nout2 = Neg(x) @/job:ps"), 1);
  EXPECT_EQ(Transfers("c = Const() value=1 @/job:worker\nout = Neg(c) @/job:ps"), 0);
  EXPECT_EQ(
      Transfers("c = Const() @/job:worker value=<dtype:DT_FLOAT,tensor_shape<dim<size:99999>>>"
                "\nout = Neg(c) @/job:ps"),
      1);
}

TEST(PartitionerTest, ReshapesATensorWhereItIsSentAnyway) {
  const std::string views = R"(
      axis = Const() dtype=DT_INT32 value=<dtype:DT_INT32> @/job:worker
      column = ExpandDims(x, axis) @/job:worker
      out = Neg(column) @/job:ps
      )";
  const Graph graph = Cut(views + "out2 = Neg(x) @/job:ps");
  EXPECT_EQ(NodesWithOp(graph, "_Send").size(), 1);
  EXPECT_EQ(Expression(graph, "out"), "Neg(ExpandDims(_Recv, Const))");
  EXPECT_EQ(Expression(Cut(views), "out"), "Neg(_Recv)");
  EXPECT_EQ(Expression(Cut(views + "out2 = Neg(x) @/job:ps/task:1"), "out"), "Neg(_Recv)");
}

TEST(PartitionerTest, SendsAReshapedTensorThatWaitsForMoreThanItsOriginal) {
  for (const char* view : {"Reshape(x, shape)", "Squeeze(x, ^shape)"}) {
    const Graph graph = Cut(std::string("y = Neg(x)\nshape = Shape(y)\nview = ") + view +
                            "\nout = Neg(view) @/job:ps\nout2 = Neg(x) @/job:ps");
    EXPECT_EQ(Expression(graph, "out"), "Neg(_Recv)") << view;
  }
}

TEST(PartitionerTest, ARemoteReadOfAReferenceWaitsWithItsReader) {
  const Graph graph = Cut(R"(
      v = VariableV2() @/job:ps
      set = Assign(v, x)
      out = Neg(v, ^set))");
  const Node& read = graph[NodesWithOp(graph, "Identity").at(0)];
  EXPECT_EQ(read.device, kPs0);
  EXPECT_EQ(Expression(graph, read.name()), "Identity(VariableV2, ^set)");
}

TEST(PartitionerTest, TruncatesOnlyFloatsBetweenTasks) {
  PartitionOptions options;
  options.truncate_floats = true;
  const Graph graph = Cut(R"(
      far = Neg(x) @/job:ps
      near = Rank(far) @/job:ps/cpu:1
      out = Neg(near) T=DT_INT32)",
                          options);
  EXPECT_EQ(Expression(graph, "far"), "Neg(Cast(_Recv))");
  ASSERT_EQ(NodesWithOp(graph, "Cast").size(), 2);
  EXPECT_TRUE(graph[NodesWithOp(graph, "Cast")[0]].attr("Truncate").b());
}

constexpr char kLoop[] = R"(
    enter = Enter(x) frame_name='loop' @/job:ps/task:1
    step = Enter(x) frame_name='loop' is_constant=true
    merge = Merge(enter, next)
    test = IsFinite(merge)
    proceed = LoopCond(test)
    fork = Switch(merge, proceed)
    body = Add(fork:1, step) @/job:ps/task:0
    next = NextIteration(body) @/job:ps/task:0
    )";

TEST(PartitionerTest, EachDeviceOfALoopFollowsItsCondition) {
  const Graph graph = Cut(std::string(kLoop) + "out = Exit(fork)");
  EXPECT_EQ(SplitByTask(graph, TestDeviceSet(), {}).size(), 2);
  const Frames frames = Frames::Analyze(graph).value();
  int received_in_loop = 0;
  for (const NodeId recv : NodesWithOp(graph, "_Recv")) {
    if (frames.input_frame[recv] == kRootFrame) continue;
    EXPECT_EQ(graph[graph[recv].controls.at(0)].kind, OpKind::kMerge);
    ++received_in_loop;
  }
  EXPECT_EQ(received_in_loop, 3);  // The condition, and the variable both ways, but not `step`.
}

TEST(PartitionerTest, RefusesWhatWouldHang) {
  const auto cut = [](const std::string& text) {
    Graph graph = PlacedGraph("x = Placeholder()\n" + text);
    NameSource names;
    return PartitionByDevice(graph, TestDeviceSet(), {}, names);
  };
  EXPECT_ERROR(cut(std::string(kLoop) + "out = _Retval(body) index=0"), kInvalidArgument,
               "inside a loop");
  EXPECT_ERROR(cut("e = Enter(x) frame_name='f'\ny = Neg(e)\nout = Neg(y) @/job:ps"),
               kInvalidArgument, "needs one LoopCond");
}

TEST(PartitionerTest, AScheduledReceiveWaitsForAnAncestorOfItsReader) {
  PartitionOptions options;
  options.schedule_receives = true;
  const Graph graph = Cut(R"(
      late = Placeholder() @/job:ps
      a = Neg(x)
      b = Neg(a)
      out = Add(b, late))",
                          options);
  const Node& recv = graph[NodesWithOp(graph, "_Recv").at(0)];
  EXPECT_GT(recv.attr("_start_time").i(), 0);
  EXPECT_EQ(Expression(graph, graph[recv.controls.at(0)].name()), "ControlTrigger(^a)");
}

}  // namespace
}  // namespace tensord
