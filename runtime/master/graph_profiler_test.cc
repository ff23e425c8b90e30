#include "tensord/runtime/master/graph_profiler.h"

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/runtime/testing/fake_cluster.h"

namespace tensord {
namespace {

namespace tf = tensorflow;
using testing::ElementsAre;

struct Diary : StatsPublisher, ProfileHandler {
  void PublishGraph(const StepGraph& /*graph*/) override { lines.emplace_back("graph"); }
  std::unique_ptr<ProfileHandler> HandlerFor(StepId /*step*/, int64_t /*run_number*/,
                                             const tf::RunOptions& /*options*/) override {
    return nullptr;
  }
  void PublishStats(const tf::StepStats& /*stats*/) override { lines.emplace_back("stats"); }
  void RecordOp(const Op& op) override { lines.push_back(absl::StrCat(op.type, "|", op.label)); }
  void RecordTransfer(std::string_view device, const tf::NodeExecStats& /*stats*/) override {
    lines.push_back(absl::StrCat("to ", device));
  }
  void StepDone(absl::Time /*start*/, absl::Time /*end*/) override { lines.emplace_back("done"); }

  std::vector<std::string> lines;
};

TEST(GraphProfiler, ReportsOpsWithTheirSizesThenTransfersThenTheStep) {
  StepGraph graph;
  graph.partitions.push_back(
      {kPsTask, FromText<tf::GraphDef>("node { name: 'y' op: 'MatMul' input: ['x', 'w'] }")});
  auto owned = std::make_unique<Diary>();
  Diary& diary = *owned;
  const GraphProfiler profiler(std::move(owned), graph);
  profiler.Report(FromText<tf::StepStats>(R"(dev_stats { device: 'd'
      node_stats { node_name: 'RecvTensor' }
      node_stats { node_name: 'y' output { tensor_description {
        allocation_description { requested_bytes: 104000 } } } }
      node_stats { node_name: 'y' output { tensor_description {
        allocation_description { requested_bytes: 105000 } } } }
      node_stats { node_name: 'inner' timeline_label: 'inner = Exp(a)' } })"),
                  absl::UnixEpoch(), diary);
  EXPECT_THAT(diary.lines,
              ElementsAre("graph", "MatMul|y = MatMul(x, w", "MatMul|[0.1MB] y = MatMul(x, w",
                          "|inner = Exp(a)", "to d", "done", "stats"));
}

}  // namespace
}  // namespace tensord
