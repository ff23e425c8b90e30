#include "tensord/runtime/master/graph_profiler.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "tensord/runtime/rendezvous/rpc_log.h"

namespace tensord {
namespace {

std::string SizeLabel(const tensorflow::NodeExecStats& stats) {
  double megabytes = 0;
  for (const tensorflow::NodeOutput& output : stats.output()) {
    const int64_t bytes = output.tensor_description().allocation_description().requested_bytes();
    megabytes += static_cast<double>(bytes) / (1 << 20);
  }
  return megabytes < 0.1 ? "" : absl::StrFormat("[%.1fMB] ", megabytes);
}

}  // namespace

GraphProfiler::GraphProfiler(std::unique_ptr<StatsPublisher> publisher, const StepGraph& graph)
    : publisher_(std::move(publisher)) {
  for (const StepGraph::Partition& partition : graph.partitions) {
    for (const tensorflow::NodeDef& node : partition.graph.node()) {
      nodes_[node.name()] = {node.op(), absl::StrCat(node.name(), " = ", node.op(), "(",
                                                     absl::StrJoin(node.input(), ", "))};
    }
  }
  publisher_->PublishGraph(graph);
}

void GraphProfiler::Report(const tensorflow::StepStats& stats, absl::Time start,
                           ProfileHandler& handler) const {
  const absl::Time end = absl::Now();
  for (const tensorflow::DeviceStepStats& device : stats.dev_stats()) {
    for (const tensorflow::NodeExecStats& run : device.node_stats()) {
      if (run.node_name() == RpcLog::kTransferName) continue;
      // A worker may add nodes of its own, and runs those of functions.
      const auto known = nodes_.find(run.node_name());
      const NodeSummary node =
          known != nodes_.end() ? known->second : NodeSummary{"", run.timeline_label()};
      handler.RecordOp(
          {device.device(), run.node_name(), node.op, SizeLabel(run) + node.call, run});
    }
  }
  for (const tensorflow::DeviceStepStats& device : stats.dev_stats()) {
    for (const tensorflow::NodeExecStats& run : device.node_stats()) {
      if (run.node_name() == RpcLog::kTransferName) handler.RecordTransfer(device.device(), run);
    }
  }
  handler.StepDone(start, end);
  publisher_->PublishStats(stats);
}

}  // namespace tensord
