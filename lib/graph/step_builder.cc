#include "tensord/lib/graph/step_builder.h"

#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "tensord/lib/framework/rendezvous.h"
#include "tensord/lib/graph/ir/transfer_nodes.h"
#include "tensord/lib/graph/partition/recv_scheduling.h"

namespace tensord {
namespace {

// Turns an _Arg or _Retval into a client-terminated _Recv or _Send.
StepGraph::Endpoint TerminateAtClient(Graph& graph, NodeId id, const StepSignature& signature,
                                      const Device& device) {
  const Node end = graph[id];
  const bool is_feed = end.kind == OpKind::kArg;
  const auto position = static_cast<int>(end.attr("index").i());
  const auto [name, index] =
      ParseTensorName(is_feed ? signature.feeds[position] : signature.fetches[position]);
  const Edge edge(device.name, device.incarnation, device.name, absl::StrCat(name, ":", index));
  NodeBuilder node = is_feed ? RecvOf(edge, end.types.outputs[0].dtype, end.name())
                             : SendOf(edge, end.types.inputs[0].dtype, end.name());
  if (!is_feed) node.Input(end.inputs[0]);
  if (const auto& time = end.attr(kStartTimeAttr); time.has_i()) node.Int(kStartTimeAttr, time.i());
  const NodeId added = node.Bool("client_terminated", true).On(end.device).AddTo(graph);
  std::swap(graph[id], graph[added]);
  graph.Truncate(added);
  return {position, edge.Key()};
}

// Stock always routes them through the master's device. That makes a difference only when floats
// are truncated between tasks, so only then is it done here.
void PassFeedsAndFetchesThroughMaster(Graph& graph) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].kind == OpKind::kArg || graph[id].kind == OpKind::kRetval) graph[id].device = 0;
  }
}

}  // namespace

absl::StatusOr<StepGraph> FinishStep(PrunedGraph pruned, const StepSignature& signature,
                                     const DeviceSet& devices, StepOptions options,
                                     NameSource& names) {
  Graph& graph = pruned.graph;
  PassOptions& passes = options.passes;
  passes.optimizer.args_are_ready = !signature.is_partial;
  if (!signature.watched_nodes.empty()) passes.rewrite_lookups = false;
  passes.partition.copying.copy_args = !passes.partition.truncate_floats;
  if (passes.partition.truncate_floats) PassFeedsAndFetchesThroughMaster(graph);
  RETURN_IF_ERROR(OptimizePlacedGraph(graph, devices, passes, names));
  pruned.step.collective_graph_key = CollectiveGraphKey(graph);
  RETURN_IF_ERROR(PartitionByDevice(graph, devices, passes.partition, names));

  absl::flat_hash_map<NodeId, StepGraph::Endpoint> endpoints;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].kind == OpKind::kArg || graph[id].kind == OpKind::kRetval) {
      endpoints[id] = TerminateAtClient(graph, id, signature, devices[graph[id].device]);
    }
  }
  for (TaskGraph& part : SplitByTask(graph, devices, options.versions)) {
    StepGraph::Partition partition{std::move(part.task), std::move(part.graph), {}, {}};
    for (const NodeId id : part.nodes) {
      const auto endpoint = endpoints.find(id);
      if (endpoint == endpoints.end()) continue;
      (graph[id].kind == OpKind::kRecv ? partition.feeds : partition.fetches)
          .push_back(std::move(endpoint->second));
    }
    pruned.step.partitions.push_back(std::move(partition));
  }
  return std::move(pruned.step);
}

}  // namespace tensord
