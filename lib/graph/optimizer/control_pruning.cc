#include "tensord/lib/graph/optimizer/control_pruning.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace tensord {
namespace {

// Such a node is outside every loop, never dead, and has no effect to wait for.
bool IsReadyAtStart(const Node& node, bool args_are_ready) {
  return node.controls.empty() &&
         (node.kind == OpKind::kConst || node.kind == OpKind::kNoOp || node.op() == "VarHandleOp" ||
          (node.kind == OpKind::kArg && args_are_ready));
}

bool IsRemovableNoOp(const Node& node) { return node.kind == OpKind::kNoOp && !node.is_kept; }

// Also bypasses each NoOp that has one input.
void DropNeedlessEdges(Graph& graph, const std::vector<NodeId>& order, bool args_are_ready) {
  std::vector<NodeId> last_reader(graph.size(), -1);
  for (const NodeId id : order) {
    Node& node = graph[id];
    // A Merge waits for just one of its data inputs.
    if (node.kind != OpKind::kMerge) {
      for (const Output input : node.inputs) last_reader[input.node] = id;
    }
    NodeIds needed;
    for (NodeId control : node.controls) {
      if (IsRemovableNoOp(graph[control]) && graph[control].controls.size() == 1) {
        control = graph[control].controls[0];
      }
      if (std::exchange(last_reader[control], id) != id &&
          !IsReadyAtStart(graph[control], args_are_ready)) {
        needed.push_back(control);
      }
    }
    node.controls = std::move(needed);
  }
}

// Readers come first, so that each edge of a chain of NoOps moves once.
void BypassNoOpsWithOneReader(Graph& graph, const std::vector<NodeId>& order) {
  std::vector<int> readers(graph.size());
  for (const Node& node : graph.nodes()) {
    for (const NodeId control : node.controls) ++readers[control];
  }
  for (auto id = order.rbegin(); id != order.rend(); ++id) {
    for (NodeIds pending = std::exchange(graph[*id].controls, {}); !pending.empty();) {
      const NodeId control = pending.back();
      pending.pop_back();
      if (IsRemovableNoOp(graph[control]) && readers[control] == 1) {
        const NodeIds inherited = std::exchange(graph[control].controls, {});
        pending.insert(pending.end(), inherited.begin(), inherited.end());
      } else {
        graph[*id].controls.push_back(control);
      }
    }
  }
}

void MoveNoOpsToTheirInputs(Graph& graph, const std::vector<NodeId>& order) {
  for (const NodeId id : order) {
    Node& node = graph[id];
    if (!IsRemovableNoOp(node) || node.controls.empty()) continue;
    const DeviceId device = graph[node.controls[0]].device;
    const auto is_there = [&](NodeId control) { return graph[control].device == device; };
    if (std::all_of(node.controls.begin(), node.controls.end(), is_there)) node.device = device;
  }
}

}  // namespace

absl::Status PruneControlEdges(Graph& graph, bool args_are_ready) {
  ASSIGN_OR_RETURN(std::vector<NodeId> order, graph.TopologicalOrder());
  DropNeedlessEdges(graph, order, args_are_ready);
  graph.RemoveUnused();
  ASSIGN_OR_RETURN(order, graph.TopologicalOrder());
  BypassNoOpsWithOneReader(graph, order);
  DropNeedlessEdges(graph, order, args_are_ready);
  MoveNoOpsToTheirInputs(graph, order);
  return absl::OkStatus();
}

void DropFinalRemoteWaits(Graph& graph) {
  std::vector<bool> is_read(graph.size());
  bool has_dead_tensors = false;
  for (const Node& node : graph.nodes()) {
    if (node.kind == OpKind::kSwitch || node.kind == OpKind::kRecv) has_dead_tensors = true;
    if (node.kind == OpKind::kRetval) continue;
    for (const Output input : node.inputs) is_read[input.node] = true;
    for (const NodeId control : node.controls) is_read[control] = true;
  }
  // An Identity of an Identity may yet read a reference, and then the time of that matters.
  const auto passes_on_fixed_value = [&](const Node& node) {
    return node.kind == OpKind::kIdentity && !has_dead_tensors &&
           !graph.type(node.inputs[0]).is_ref && graph[node.inputs[0].node].kind == OpKind::kOther;
  };
  for (NodeId id = 0; id < graph.size(); ++id) {
    Node& node = graph[id];
    if (is_read[id] || (node.kind != OpKind::kNoOp && !passes_on_fixed_value(node))) continue;
    for (const NodeId control : std::exchange(node.controls, {})) {
      if (graph[control].device == node.device) {
        node.controls.push_back(control);
      } else {
        graph[control].is_kept = true;
      }
    }
  }
}

}  // namespace tensord
