#include "tensord/lib/graph/optimizer/control_pruning.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "tensord/lib/graph/functions/call_site.h"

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

// A lowered If or While lets no dead tensor out, but a program's own Switch or _Recv may.
bool MayMakeResultsDead(const Node& node) {
  const bool is_from_lowering =
      node.kind == OpKind::kSwitch && node.is_inlined && NameAsWritten(node).empty();
  return (node.kind == OpKind::kSwitch || node.kind == OpKind::kRecv) && !is_from_lowering;
}

bool MakesReference(const Node& node) {
  return std::any_of(node.types.outputs.begin(), node.types.outputs.end(),
                     [](EdgeType type) { return type.is_ref; });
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

absl::Status DropFinalRemoteWaits(Graph& graph) {
  const std::vector<Node>& nodes = graph.nodes();
  const bool has_dead_tensors = std::any_of(nodes.begin(), nodes.end(), MayMakeResultsDead);
  const bool has_references = std::any_of(nodes.begin(), nodes.end(), MakesReference);
  // A reference stays unread through Identity and the control-flow ops, and the time at which it is
  // read matters.
  const auto passes_on_fixed_value = [&](const Node& node) {
    return node.kind == OpKind::kIdentity && !has_dead_tensors &&
           !graph.type(node.inputs[0]).is_ref &&
           (!has_references || graph[node.inputs[0].node].kind == OpKind::kOther);
  };
  ASSIGN_OR_RETURN(const std::vector<NodeId> order, graph.TopologicalOrder());
  std::vector<bool> must_wait(graph.size());  // For the sake of a later node.
  for (auto id = order.rbegin(); id != order.rend(); ++id) {
    Node& node = graph[*id];
    if (node.kind == OpKind::kRetval) continue;
    const bool is_final =
        !must_wait[*id] && (node.kind == OpKind::kNoOp || passes_on_fixed_value(node));
    if (!is_final || has_dead_tensors) {
      for (const Output input : node.inputs) must_wait[input.node] = true;
      for (const NodeId control : node.controls) must_wait[control] = true;
    }
    if (!is_final) continue;
    for (const NodeId control : std::exchange(node.controls, {})) {
      if (graph[control].device == node.device) {
        node.controls.push_back(control);
      } else {
        graph[control].is_kept = true;
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace tensord
