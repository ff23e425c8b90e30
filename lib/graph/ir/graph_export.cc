#include "tensord/lib/graph/ir/graph_export.h"

#include <numeric>
#include <string>
#include <string_view>
#include <vector>

namespace tensord {
namespace {

bool IsNeeded(const Node& node, const std::string& name, const tensorflow::AttrValue& value) {
  if (name == "_class" || name == "_output_shapes") return false;
  for (const tensorflow::OpDef::AttrDef& attr : node.signature->attr()) {
    if (attr.name() == name && attr.has_default_value()) {
      return attr.default_value().SerializeAsString() != value.SerializeAsString();
    }
  }
  return true;
}

void ExportNode(const Graph& graph, const Node& node, tensorflow::NodeDef& def) {
  def.set_name(node.name());
  def.set_op(node.op());
  def.set_device(node.def->device());
  for (const Output input : node.inputs) {
    const std::string& source = graph[input.node].name();
    def.add_input(input.index == 0 ? source : absl::StrCat(source, ":", input.index));
  }
  for (const NodeId control : node.controls) {
    def.add_input(absl::StrCat("^", graph[control].name()));
  }
  for (const auto& [name, value] : node.def->attr()) {
    // Stock gives a function no defaults for its attrs.
    if (node.kind == OpKind::kDirectCall || IsNeeded(node, name, value)) {
      (*def.mutable_attr())[name] = value;
    }
  }
  // Such as experimental_type, by which a stock GPU task knows what stays in host memory.
  if (!node.def->unknown_fields().empty()) {
    def.mutable_unknown_fields()->MergeFrom(node.def->unknown_fields());
  }
}

}  // namespace

tensorflow::GraphDef ExportNodes(const Graph& graph, absl::Span<const NodeId> nodes) {
  tensorflow::GraphDef def;
  std::vector<std::string_view> callees;
  for (const NodeId id : nodes) {
    ExportNode(graph, graph[id], *def.add_node());
    AppendCallees(*graph[id].def, callees);
  }
  *def.mutable_library() = graph.library().Reachable(callees);
  return def;
}

tensorflow::GraphDef ExportGraph(const Graph& graph) {
  std::vector<NodeId> nodes(graph.size());
  std::iota(nodes.begin(), nodes.end(), 0);
  return ExportNodes(graph, nodes);
}

}  // namespace tensord
