#include "tensord/lib/graph/partition/recv_scheduling.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tensord/lib/graph/ir/frames.h"

namespace tensord {
namespace {

// In units of one op's run time.
constexpr int64_t kTransferTime = 10;
// How many ops a transfer may overlap with.
constexpr int kLookahead = 2;

NodeIds SourcesOf(const Graph& graph, const Node& node) {
  NodeIds sources = node.controls;
  for (const Output input : node.inputs) {
    if (!graph.IsBackEdge(input, node)) sources.push_back(input.node);
  }
  return sources;
}

// The length of the longest path to each node.
absl::StatusOr<std::vector<int64_t>> EstimateStartTimes(Graph graph,
                                                        absl::Span<const Transfer> transfers) {
  for (const Transfer& transfer : transfers) graph[transfer.recv].controls.push_back(transfer.send);
  ASSIGN_OR_RETURN(const std::vector<NodeId> order, graph.TopologicalOrder());
  std::vector<int64_t> start(graph.size());
  for (const NodeId id : order) {
    for (const NodeId source : SourcesOf(graph, graph[id])) {
      const int64_t duration = graph[source].kind == OpKind::kSend ? kTransferTime : 1;
      start[id] = std::max(start[id], start[source] + duration);
    }
  }
  return start;
}

// By node: the last computation on its device that it needs, outside loops.
std::vector<std::optional<NodeId>> FindLatestSources(const Graph& graph, const Frames& frames,
                                                     const std::vector<int64_t>& start) {
  std::vector<std::optional<NodeId>> latest(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].kind == OpKind::kMerge || frames.input_frame[id] != kRootFrame) continue;
    for (const NodeId source : SourcesOf(graph, graph[id])) {
      if (graph[source].kind == OpKind::kRecv) continue;
      if (!latest[id] || start[source] > start[*latest[id]]) latest[id] = source;
    }
  }
  return latest;
}

// A stock worker divides its partition's time into 100 epochs, and makes each _Recv after the first
// few wait for some earlier node, even one that blocks or is in another frame. So the nodes that
// nothing reads get a time so late that all others fall into the first epoch.
void SetStartTimes(Graph& graph, const std::vector<int64_t>& start) {
  constexpr int64_t kStockEpochs = 100;
  const int64_t end = kStockEpochs * (*std::max_element(start.begin(), start.end()) + graph.size());
  std::vector<bool> is_read(graph.size());
  for (const Node& node : graph.nodes()) {
    for (const Output input : node.inputs) is_read[input.node] = true;
    for (const NodeId control : node.controls) is_read[control] = true;
  }
  for (NodeId id = 0; id < graph.size(); ++id) {
    (*graph[id].MutableDef().mutable_attr())[kStartTimeAttr].set_i(is_read[id] ? start[id] : end);
  }
}

}  // namespace

absl::Status ScheduleReceives(Graph& graph, absl::Span<const Transfer> transfers,
                              NameSource& names) {
  ASSIGN_OR_RETURN(const Frames frames, Frames::Analyze(graph));
  ASSIGN_OR_RETURN(std::vector<int64_t> start, EstimateStartTimes(graph, transfers));
  const std::vector<std::optional<NodeId>> latest = FindLatestSources(graph, frames, start);
  absl::flat_hash_map<NodeId, NodeIds> readers;
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (const NodeId source : SourcesOf(graph, graph[id])) {
      if (graph[source].kind == OpKind::kRecv) readers[source].push_back(id);
    }
  }
  for (const Transfer& transfer : transfers) {
    const NodeIds& waiting = readers[transfer.recv];
    const NodeId first = *std::min_element(waiting.begin(), waiting.end(),
                                           [&](NodeId a, NodeId b) { return start[a] < start[b]; });
    start[transfer.recv] = start[first];
    if (waiting.size() > 1) continue;
    std::optional<NodeId> cue = first;
    for (int i = 0; cue && i < kLookahead; ++i) cue = latest[*cue];
    if (!cue) continue;
    // It fires even if the cue is dead.
    const NodeId trigger = NodeBuilder(names.Next("recv_trigger"), "ControlTrigger")
                               .After({*cue})
                               .On(graph[*cue].device)
                               .AddTo(graph);
    graph[transfer.recv].controls.push_back(trigger);
    start.push_back(start[*cue] + 1);
  }
  if (graph.size() > 0) SetStartTimes(graph, start);
  return absl::OkStatus();
}

}  // namespace tensord
