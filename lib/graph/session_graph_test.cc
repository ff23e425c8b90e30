#include "tensord/lib/graph/session_graph.h"

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/lib/graph/testing/graph_testing.h"
#include "tensord/platform/status_testing.h"
#include "tensord/protobuf/config.pb.h"

namespace tensord {
namespace {

std::unique_ptr<SessionGraph> Create(const std::string& text,
                                     const tensorflow::ConfigProto& config = {}) {
  static auto* const pool = new ThreadPool(1);
  return SessionGraph::Create(ParseGraph(text), config, {&TestOps(), pool, TestDevices()}).value();
}

// The nodes of all partitions that have the op.
std::vector<tensorflow::NodeDef> Nodes(const absl::StatusOr<StepGraph>& step, const char* op) {
  std::vector<tensorflow::NodeDef> nodes;
  for (const StepGraph::Partition& partition : step.value().partitions) {
    for (const tensorflow::NodeDef& node : partition.graph.node()) {
      if (node.op() == op) nodes.push_back(node);
    }
  }
  return nodes;
}

constexpr char kChain[] = R"(
    x = Placeholder()
    late = Placeholder()
    v = VariableV2()
    y = Neg(x) @/job:ps/task:0
    z = Add(x, y) @/job:ps/task:1
    total = Add(z, late)
    set = Assign(v, x))";

TEST(SessionGraphTest, FeedsEnterAndFetchesLeaveWhereTheyAreUsed) {
  ASSERT_OK_AND_ASSIGN(const StepGraph step,
                       Create(kChain)->BuildStep({{"late", "x"}, {"z:0", "y", "z"}}));
  EXPECT_EQ(step.first_fetch, (std::vector<int>{0, 1, 0}));
  EXPECT_EQ(step.feed_types.size(), 2);
  ASSERT_EQ(step.partitions.size(), 2);
  for (const StepGraph::Partition& partition : step.partitions) {
    ASSERT_EQ(partition.feeds.size(), 1);
    EXPECT_EQ(partition.feeds[0].index, 1);
  }
  const std::string ps1 = TestDevices()[kPs1].name;
  EXPECT_EQ(step.partitions[1].fetches.at(0).key, ps1 + ";000000000000000d;" + ps1 + ";z:0;0:0");
}

TEST(SessionGraphTest, AFeedEntersEachDeviceOnce) {
  const auto graph = Create(R"(
      x = Placeholder() @/job:worker
      enter = Enter(x) frame_name='f' @/job:ps/task:0
      first = Neg(enter) @/job:ps/task:1
      second = Add(enter, first) @/job:ps/task:1
      y = Exit(second) @/job:ps/task:1
      z = Add(y, x) @/job:ps/task:1)");
  ASSERT_OK_AND_ASSIGN(const StepGraph step, graph->BuildStep({{"x"}, {"z"}}));
  EXPECT_EQ(step.partitions.back().feeds.size(), 1);
}

TEST(SessionGraphTest, NoTransferMerelyTellsThatTheStepIsOver) {
  const auto graph = Create(R"(
      x = Placeholder()
      v = VariableV2() @/job:ps
      update = AssignAdd(v, x)
      loss = Neg(x)
      step = Identity(loss, ^update)
      after = Neg(step))");
  const auto ending = graph->BuildStep({{"x"}, {"step"}});
  EXPECT_EQ(Nodes(ending, "AssignAdd").size(), 1);
  EXPECT_EQ(Nodes(ending, "_Send").size(), 1);  // The fetch.
  EXPECT_EQ(Nodes(graph->BuildStep({{"x"}, {"after"}}), "_Send").size(), 2);
  StepSignature partial{{"x"}, {"step"}};
  partial.is_partial = true;
  EXPECT_EQ(Nodes(graph->BuildStep(partial), "_Send").size(), 2);
}

TEST(SessionGraphTest, PartitionsExcludeTheConsumersThatAnyAdditionDoes) {
  const auto graph = Create(kChain);
  for (const int version : {20, 10, 20}) {
    tensorflow::GraphDef more;
    more.mutable_versions()->set_min_consumer(version);
    more.mutable_versions()->add_bad_consumers(version + 100);
    ASSERT_OK(graph->Extend(more));
  }
  ASSERT_OK_AND_ASSIGN(const StepGraph step, graph->BuildStep({{"x"}, {"y"}}));
  const tensorflow::VersionDef& versions = step.partitions.at(0).graph.versions();
  EXPECT_EQ(versions.min_consumer(), 20);
  EXPECT_EQ(std::vector<int>(versions.bad_consumers().begin(), versions.bad_consumers().end()),
            (std::vector<int>{110, 120}));
}

TEST(SessionGraphTest, RejectsBadSignatures) {
  const auto graph = Create(kChain);
  EXPECT_ERROR(graph->BuildStep({{"x"}}), kInvalidArgument, "Must specify at least one target");
  EXPECT_ERROR(graph->BuildStep({{}, {"no:0"}}), kNotFound, "FetchOutputs node no:0: not found");
  EXPECT_ERROR(graph->BuildStep({{"no:0"}, {"z"}}), kNotFound, "unable to find feed output no:0");
  EXPECT_ERROR(graph->BuildStep({{}, {}, {"no"}}), kNotFound, "Some target nodes not found: no");
  EXPECT_ERROR(graph->BuildStep({{}, {"z:3"}}), kInvalidArgument, "output index too large");
  EXPECT_ERROR(graph->BuildStep({{"x", "x:0"}, {"z"}}), kInvalidArgument, "fed more than once");
  EXPECT_ERROR(graph->BuildStep({{"x"}, {"x:0"}}), kInvalidArgument, "both fed and fetched");
  EXPECT_ERROR(graph->BuildStep({{"v"}, {"set"}}), kInvalidArgument, "expected float_ref");
  EXPECT_ERROR(graph->BuildStep({{}, {"z"}, {}, {{"z", "y"}}}), kInvalidArgument, "cycle");
  EXPECT_ERROR(graph->BuildStep({{}, {"z"}, {}, {{"x", "y"}, {"y", "x"}}}), kInvalidArgument,
               "cycle");
}

TEST(SessionGraphTest, FeedsAndConnectionsCutTheGraph) {
  const auto graph = Create(kChain);
  EXPECT_EQ(Nodes(graph->BuildStep({{}, {"z"}}), "Placeholder").size(), 1);
  EXPECT_EQ(Nodes(graph->BuildStep({{"y"}, {"z"}}), "Neg").size(), 0);
  EXPECT_EQ(Nodes(graph->BuildStep({{"x"}, {"z"}, {}, {{"x", "y"}}}), "Neg").size(), 0);
}

TEST(SessionGraphTest, APartialRunKnowsWhichFeedsEachFetchNeeds) {
  StepSignature signature{{"x", "late"}, {"y", "total"}};
  signature.is_partial = true;
  EXPECT_EQ(Create(kChain)->BuildStep(signature).value().feeds_needed,
            (std::vector<std::vector<int>>{{0}, {0, 1}}));
}

TEST(SessionGraphTest, TransfersHaveNewNamesInEachStepAndInlinedStateHasOne) {
  const auto graph = Create(R"(
      def Draw(size: int32) -> (y: float) stateful
      r = RandomUniform(size) T=DT_INT32 @/job:ps
      return r:output:0
      size = Placeholder() dtype=DT_INT32
      call = Draw(size)
      y = Neg(call))");
  const auto first = graph->BuildStep({{"size"}, {"call"}});
  const auto second = graph->BuildStep({{"size"}, {"y"}});
  EXPECT_EQ(Nodes(first, "RandomUniform").at(0).name(),
            Nodes(second, "RandomUniform").at(0).name());
  std::set<std::string> names;
  for (const auto* step : {&first, &second}) {
    for (const auto& node : Nodes(*step, "_Recv")) EXPECT_TRUE(names.insert(node.name()).second);
  }
  EXPECT_EQ(Nodes(graph->BuildStep({{"call:0"}, {"y"}}), "RandomUniform").size(), 0);
}

TEST(SessionGraphTest, AFunctionThatCannotBePlacedFailsOnlyItsSteps) {
  const auto graph = Create(R"(
      def Lost(x: float) -> (y: float)
      n = Neg(x) @/job:absent
      return n:y:0
      x = Placeholder()
      y = Lost(x))");
  EXPECT_OK(graph->BuildStep({{}, {"x"}}));
  EXPECT_ERROR(graph->BuildStep({{"x"}, {"y"}}), kInvalidArgument, "/job:absent");
}

TEST(SessionGraphTest, AFailedExtendChangesNothing) {
  const auto graph = Create(kChain);
  const auto extend = [&](const std::string& last) {
    return graph->Extend(ParseGraph("def F() -> ()\nreturn\na = Neg(z)\n" + last));
  };
  EXPECT_ERROR(extend("y = Neg(x)"), kInvalidArgument, "includes node 'y', which was created by");
  EXPECT_ERROR(extend("_S0/x = NoOp()"), kInvalidArgument, "invalid characters");
  EXPECT_ERROR(extend("b = NoSuchOp()"), kNotFound, "Op type not registered 'NoSuchOp'");
  EXPECT_ERROR(extend("b = NoOp() @/job:absent"), kInvalidArgument, "Cannot assign a device");
  EXPECT_ERROR(graph->Extend(ParseGraph("b = F()")), kNotFound, "'F'");
  EXPECT_ERROR(graph->BuildStep({{}, {"a"}}), kNotFound, "a");
  EXPECT_OK(graph->BuildStep({{}, {"z"}}));
  EXPECT_OK(extend("b = F()"));
  EXPECT_OK(graph->BuildStep({{}, {"a"}, {"b"}}));
}

TEST(SessionGraphTest, ExtendMovesNoState) {
  const auto graph = Create(kChain);
  ASSERT_OK(graph->Extend(ParseGraph(R"(
      add = AssignAdd(v, total) @/job:ps
      near = Abs(total) _class=loc:@total @/job:ps/task:1)")));
  const auto step = graph->BuildStep({{"z"}, {"add"}});
  EXPECT_EQ(Nodes(step, "AssignAdd").at(0).device(), TestDevices()[kWorker].name);
  EXPECT_EQ(Nodes(step, "Add").at(0).device(), TestDevices()[kPs1].name);
}

TEST(SessionGraphTest, OptionsAndWatchesTurnRewritesOff) {
  const char* text = R"(
      def Same(x: float) -> (y: float)
      return x
      one = Const() value=1
      n = Neg(one)
      call = Same(n)
      y = Abs(call))";
  StepSignature signature{{}, {"y"}};
  EXPECT_EQ(Nodes(Create(text)->BuildStep(signature), "Neg").size(), 0);
  tensorflow::ConfigProto config;
  tensorflow::GraphOptions& options = *config.mutable_graph_options();
  options.mutable_optimizer_options()->set_opt_level(tensorflow::OptimizerOptions::L0);
  EXPECT_EQ(Nodes(Create(text, config)->BuildStep(signature), "Neg").size(), 1);
  options.mutable_rewrite_options()->set_disable_meta_optimizer(true);
  const StepGraph plain = Create(text, config)->BuildStep(signature).value();
  EXPECT_EQ(plain.partitions.at(0).graph.library().function_size(), 1);
  signature.watched_nodes = {"n", "absent"};
  EXPECT_EQ(Nodes(Create(text)->BuildStep(signature), "Neg").size(), 1);
}

TEST(SessionGraphTest, AWatchedCallAndTheNodesInItKeepTheirNamesIfTheStepNeedsThem) {
  const auto graph = Create(R"(
      def Twice(x: float) -> (y: float)
      inner = Neg(x)
      outer = Abs(inner:y:0)
      return outer:y:0
      x = Placeholder()
      call = Twice(x)
      unneeded = Twice(x)
      y = Abs(call))");
  StepSignature signature{{"x"}, {"y"}, {"call"}};
  signature.watched_nodes = {"call", "call/inner", "call", "unneeded", "unneeded/inner", "inner"};
  std::multiset<std::string> names;
  for (const auto& node : Nodes(graph->BuildStep(signature), "IdentityN"))
    names.insert(node.name());
  EXPECT_EQ(names, (std::multiset<std::string>{"call", "call/inner"}));
}

TEST(SessionGraphTest, ALongChainNeedsNoDeepStack) {
  constexpr int kLength = 100000;
  tensorflow::GraphDef chain = ParseGraph("n0 = Placeholder()\nn1 = Neg(n0)");
  for (int i = 2; i <= kLength; ++i) {
    tensorflow::NodeDef& node = *chain.add_node() = chain.node(1);
    node.set_name(absl::StrCat("n", i));
    node.set_input(0, absl::StrCat("n", i - 1));
  }
  const auto graph = Create("");
  ASSERT_OK(graph->Extend(chain));
  EXPECT_EQ(Nodes(graph->BuildStep({{"n0"}, {absl::StrCat("n", kLength)}}), "Neg").size(), kLength);
}

}  // namespace
}  // namespace tensord
