#include "tensord/lib/graph/optimizer/sharded_saves.h"

#include <set>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"

namespace tensord {
namespace {

bool IsMerge(const Node& node) { return node.op() == "MergeV2Checkpoints"; }

bool IsControlFlow(const Node& node) {
  return node.kind == OpKind::kSwitch || node.kind == OpKind::kMerge || node.kind == OpKind::kEnter;
}

NodeIds SourcesOf(const Node& node) {
  NodeIds sources = node.controls;
  for (const Output input : node.inputs) sources.push_back(input.node);
  return sources;
}

// The _Recv nodes whose delay would hold up nothing but `merge` and what follows it.
NodeIds ReceivesOnlyFor(NodeId merge, const Graph& graph, const std::vector<NodeId>& order) {
  std::vector<bool> follows(graph.size());
  for (const NodeId id : order) {
    follows[id] = id == merge || absl::c_any_of(SourcesOf(graph[id]), [&](NodeId source) -> bool {
                    return follows[source];
                  });
  }
  const std::vector<bool> precedes = graph.Ancestors({merge});
  std::vector<NodeId> others;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const OpKind kind = graph[id].kind;
    const bool has_no_effect = kind == OpKind::kRecv || kind == OpKind::kIdentity ||
                               kind == OpKind::kNoOp || kind == OpKind::kConst ||
                               graph[id].op() == "Pack";
    if (!follows[id] && !has_no_effect) others.push_back(id);
  }
  const std::vector<bool> is_needed_by_others = graph.Ancestors(std::move(others));
  NodeIds receives;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].kind == OpKind::kRecv && precedes[id] && !is_needed_by_others[id])
      receives.push_back(id);
  }
  return receives;
}

bool HasOp(const tensorflow::FunctionDefLibrary& functions, std::string_view op) {
  return absl::c_any_of(functions.function(), [&](const tensorflow::FunctionDef& function) {
    return absl::c_any_of(function.node_def(), [&](const auto& node) { return node.op() == op; });
  });
}

}  // namespace

bool SavesPartForMerge(std::string_view name, const tensorflow::FunctionDefLibrary& component,
                       const FunctionLibrary& registered) {
  if (!HasOp(component, "SaveV2")) return false;
  // Stock names a component by adding suffixes to the name of its function.
  while (name.find('_') != std::string_view::npos) {
    name = name.substr(0, name.rfind('_'));
    if (registered.Find(name) != nullptr)
      return HasOp(registered.Reachable({name}), "MergeV2Checkpoints");
  }
  return false;
}

absl::Status ReceiveOtherPartsLast(Graph& partition) {
  const std::vector<Node>& nodes = partition.nodes();
  if (absl::c_none_of(nodes, IsMerge) || absl::c_any_of(nodes, IsControlFlow))
    return absl::OkStatus();
  // One merge only: of two, each could be made to wait for a save that follows the other.
  const auto merge = static_cast<NodeId>(absl::c_find_if(nodes, IsMerge) - nodes.begin());
  const std::vector<bool> precedes = partition.Ancestors({merge});
  NodeId save = 0;
  while (save < partition.size() && !(precedes[save] && partition[save].op() == "SaveV2")) ++save;
  if (save == partition.size()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<NodeId> order, partition.TopologicalOrder());
  for (const NodeId receive : ReceivesOnlyFor(merge, partition, order)) {
    partition[receive].controls.push_back(save);
  }
  return absl::OkStatus();
}

void AwaitMergeOfParts(Graph& graph, NameSource& names) {
  const NodeId end = graph.size();
  for (NodeId merge = 0; merge < end; ++merge) {
    if (!IsMerge(graph[merge])) continue;
    const std::vector<bool> is_before = graph.Ancestors({merge});
    std::set<DeviceId> devices;
    for (NodeId id = 0; id < end; ++id) {
      if (is_before[id] && graph[id].op() == "SaveV2") devices.insert(graph[id].device);
    }
    devices.erase(graph[merge].device);
    for (const DeviceId device : devices) {
      const NodeId wait =
          NodeBuilder(names.Next("await_merge"), "NoOp").After({merge}).On(device).AddTo(graph);
      graph[wait].is_kept = true;
    }
  }
}

}  // namespace tensord
