#include "tensord/lib/graph/optimizer/gradient_gates.h"

#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"

namespace tensord {
namespace {

// Slow, without effects, and sure to succeed where the forward op has.
constexpr std::string_view kGradientOps[] = {"BiasAddGrad",
                                             "Conv2DBackpropFilter",
                                             "Conv2DBackpropInput",
                                             "Conv3DBackpropFilterV2",
                                             "Conv3DBackpropInputV2",
                                             "DepthwiseConv2dNativeBackpropFilter",
                                             "DepthwiseConv2dNativeBackpropInput",
                                             "MatMul"};

bool IsGradient(const Node& node) { return absl::c_binary_search(kGradientOps, node.op()); }

bool IsGatedBy(const Node& identity, const Node& gate) {
  return identity.kind == OpKind::kIdentity &&
         absl::c_linear_search(gate.controls, identity.inputs[0].node);
}

// By node: whether it is a NoOp that only holds back the values of the nodes that it waits for. If
// just one of those is used, the NoOp has been merged into that one's Identity.
std::vector<bool> FindGates(const Graph& graph) {
  constexpr size_t kMaxGradientsOfOneOp = 4;
  std::vector<bool> is_gate(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    const bool is_merged = node.kind == OpKind::kIdentity && IsGradient(graph[node.inputs[0].node]);
    is_gate[id] = (node.kind == OpKind::kNoOp || is_merged) && !node.is_kept &&
                  node.controls.size() <= kMaxGradientsOfOneOp;
  }
  for (const Node& reader : graph.nodes()) {
    for (const NodeId control : reader.controls) {
      const Node& gate = graph[control];
      if (is_gate[control] && gate.kind == OpKind::kNoOp)
        is_gate[control] = IsGatedBy(reader, gate);
    }
  }
  return is_gate;
}

// A reference stays unread through Identity and the control-flow ops, until it leaves its task.
bool MayBeUnreadReference(const Graph& graph, const DeviceSet& devices, Output input,
                          DeviceId reader) {
  for (; devices.task(graph[input.node].device) == devices.task(reader);
       input = graph[input.node].inputs[0]) {
    if (graph.type(input).is_ref) return true;
    const OpKind kind = graph[input.node].kind;
    if (kind != OpKind::kIdentity) {
      return kind != OpKind::kOther && kind != OpKind::kConst && kind != OpKind::kArg;
    }
  }
  return false;
}

// Nodes that have run once `gradient` could, and are dead if it would be.
NodeIds AwaitInputsOf(NodeId gradient, Graph& graph, NameSource& names) {
  NodeIds waits = graph[gradient].controls;
  for (const Output input : Outputs(graph[gradient].inputs)) {
    waits.push_back(NodeBuilder(names.Next("read"), "Identity")
                        .Type("T", graph.type(input).dtype)
                        .Input(input)
                        .On(graph[gradient].device)
                        .AddTo(graph));
  }
  return waits;
}

}  // namespace

void OpenGradientGates(Graph& graph, const DeviceSet& devices, NameSource& names) {
  const std::vector<bool> is_gate = FindGates(graph);
  const auto need_not_wait_for = [&](const Node& node) {
    return IsGradient(node) && absl::c_none_of(node.inputs, [&](Output input) {
             return MayBeUnreadReference(graph, devices, input, node.device);
           });
  };
  for (NodeId id = 0; id < static_cast<NodeId>(is_gate.size()); ++id) {
    if (!is_gate[id]) continue;
    for (const NodeId control : std::exchange(graph[id].controls, {})) {
      const bool is_local = graph[control].device == graph[id].device;
      const NodeIds waits = is_local && need_not_wait_for(graph[control])
                                ? AwaitInputsOf(control, graph, names)
                                : NodeIds{control};
      graph[id].controls.insert(graph[id].controls.end(), waits.begin(), waits.end());
    }
  }
  graph.RemoveUnused();
}

}  // namespace tensord
