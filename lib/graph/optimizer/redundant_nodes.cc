#include "tensord/lib/graph/optimizer/redundant_nodes.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "tensord/lib/graph/ir/assigned_values.h"
#include "tensord/lib/graph/optimizer/constant_folding.h"

namespace tensord {
namespace {

// `find_twin` sees each node once its inputs are final, and may name the tensor that stands for its
// first output. Further outputs follow that one. It must spare NextIteration.
absl::Status Bypass(Graph& graph, absl::FunctionRef<std::optional<Output>(NodeId)> find_twin) {
  ASSIGN_OR_RETURN(const std::vector<NodeId> order, graph.TopologicalOrder());
  std::vector<std::optional<Output>> twins(graph.size());
  for (const NodeId id : order) {
    for (Output& input : graph[id].inputs) {
      if (const auto& twin = twins[input.node]) input = {twin->node, twin->index + input.index};
    }
    for (NodeId& control : graph[id].controls) {
      if (const auto& twin = twins[control]) control = twin->node;
    }
    const std::optional<Output> twin = find_twin(id);
    if (!graph[id].is_kept) twins[id] = twin;
  }
  return absl::OkStatus();
}

bool IsIdentity(const Node& node) {
  return node.kind == OpKind::kIdentity || node.op() == "StopGradient" ||
         node.op() == "PreventGradient" || node.op() == "PlaceholderWithDefault";
}

// A control edge from one of these would not mean what one from its Identity does.
bool SteersExecution(const Node& node) {
  return node.kind == OpKind::kSwitch || node.kind == OpKind::kMerge ||
         node.kind == OpKind::kEnter || node.kind == OpKind::kNextIteration ||
         node.kind == OpKind::kRecv;
}

std::vector<bool> FindRemotelyRead(const Graph& graph) {
  std::vector<bool> is_remotely_read(graph.size());
  for (const Node& node : graph.nodes()) {
    const auto visit = [&](NodeId source) {
      if (graph[source].device != node.device) is_remotely_read[source] = true;
    };
    for (const Output input : node.inputs) visit(input.node);
    for (const NodeId control : node.controls) visit(control);
  }
  return is_remotely_read;
}

bool IsPure(const Node& node) {
  if (node.kind == OpKind::kConst) return IsSmallConstant(node);
  // An op that updates a reference is not marked stateful, and a function may hide any effect.
  const auto has_identity = [](EdgeType type) {
    return type.is_ref || type.dtype == DataType::kResource || type.dtype == DataType::kVariant;
  };
  const auto takes_function = [](const auto& attr) {
    return absl::StrContains(attr.type(), "func");
  };
  const auto& attrs = node.signature->attr();
  return node.kind == OpKind::kOther && !node.signature->is_stateful() && !node.inputs.empty() &&
         std::none_of(node.types.inputs.begin(), node.types.inputs.end(), has_identity) &&
         std::none_of(node.types.outputs.begin(), node.types.outputs.end(), has_identity) &&
         std::none_of(attrs.begin(), attrs.end(), takes_function);
}

bool IsFill(const Node& node) {
  return node.op() == "Fill" || node.op() == "ZerosLike" || node.op() == "OnesLike";
}

// Equal exactly for nodes that compute the same.
std::string Fingerprint(const Node& node) {
  std::string key = absl::StrCat(node.op(), "@", node.device);
  for (const Output input : node.inputs) absl::StrAppend(&key, ",", input.node, ":", input.index);
  NodeIds controls = node.controls;
  std::sort(controls.begin(), controls.end());
  for (const NodeId control : controls) absl::StrAppend(&key, "^", control);
  for (const tensorflow::OpDef::AttrDef& attr : node.signature->attr()) {
    const std::string value = node.attr(attr.name()).SerializeAsString();
    absl::StrAppend(&key, ";", value.size(), "=", value);
  }
  return key;
}

}  // namespace

absl::Status BypassIdentities(Graph& graph) {
  const std::vector<bool> is_remotely_read = FindRemotelyRead(graph);
  return Bypass(graph, [&](NodeId id) -> std::optional<Output> {
    const Node& node = graph[id];
    if (!IsIdentity(node) || !node.controls.empty()) return std::nullopt;
    const Output input = node.inputs[0];
    const Node& source = graph[input.node];
    // A feed is on no device in particular.
    const bool is_local = source.device == node.device && source.kind != OpKind::kArg;
    if (graph.type(input).is_ref || SteersExecution(source) ||
        (!is_local && is_remotely_read[id])) {
      return std::nullopt;
    }
    return input;
  });
}

absl::Status BypassCommonSubexpressions(Graph& graph) {
  absl::flat_hash_map<std::string, NodeId> first_of_kind;
  const absl::flat_hash_set<NodeId> assigned = FindAssignedValues(graph);
  return Bypass(graph, [&](NodeId id) -> std::optional<Output> {
    if (!IsPure(graph[id]) || (IsFill(graph[id]) && assigned.contains(id))) return std::nullopt;
    return Output{first_of_kind.try_emplace(Fingerprint(graph[id]), id).first->second, 0};
  });
}

}  // namespace tensord
