#include "tensord/lib/graph/ir/graph.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "tensord/lib/graph/ir/graph_def_version.h"
#include "tensord/lib/graph/ir/graph_size.h"
#include "tensord/lib/graph/ir/node_origin.h"
#include "tensord/lib/graph/ir/older_graphs.h"
#include "tensord/platform/memory_limit.h"

namespace tensord {
namespace {

using tensorflow::NodeDef;

constexpr double kBytesPerNode = 600;

OpKind KindOf(std::string_view op) {
  static const auto* const kKinds = new absl::flat_hash_map<std::string_view, OpKind>{
      {"Const", OpKind::kConst},
      {"Placeholder", OpKind::kPlaceholder},
      {"PlaceholderV2", OpKind::kPlaceholder},
      {"NoOp", OpKind::kNoOp},
      {"Identity", OpKind::kIdentity},
      {"RefIdentity", OpKind::kIdentity},
      {"Switch", OpKind::kSwitch},
      {"RefSwitch", OpKind::kSwitch},
      {"_SwitchN", OpKind::kSwitch},
      {"Merge", OpKind::kMerge},
      {"RefMerge", OpKind::kMerge},
      {"Enter", OpKind::kEnter},
      {"RefEnter", OpKind::kEnter},
      {"Exit", OpKind::kExit},
      {"RefExit", OpKind::kExit},
      {"NextIteration", OpKind::kNextIteration},
      {"RefNextIteration", OpKind::kNextIteration},
      {"LoopCond", OpKind::kLoopCond},
      {"ControlTrigger", OpKind::kControlTrigger},
      {"_Send", OpKind::kSend},
      {"_HostSend", OpKind::kSend},
      {"_Recv", OpKind::kRecv},
      {"_HostRecv", OpKind::kRecv},
      {"_Arg", OpKind::kArg},
      {"_Retval", OpKind::kRetval},
      {"PartitionedCall", OpKind::kPartitionedCall},
      {"StatefulPartitionedCall", OpKind::kPartitionedCall},
      {"If", OpKind::kIf},
      {"StatelessIf", OpKind::kIf},
      {"Case", OpKind::kCase},
      {"StatelessCase", OpKind::kCase},
      {"While", OpKind::kWhile},
      {"StatelessWhile", OpKind::kWhile},
  };
  const auto found = kKinds->find(op);
  return found != kKinds->end() ? found->second : OpKind::kOther;
}

bool IsValidName(std::string_view name) {
  return !name.empty() && std::all_of(name.begin(), name.end(), [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '/' || c == '.' || c == '-' || c == '>';
  });
}

std::string TypeName(EdgeType type) { return absl::StrCat(type.dtype, type.is_ref ? "_ref" : ""); }

}  // namespace

const tensorflow::AttrValue& Node::attr(std::string_view name) const {
  const tensorflow::AttrValue* value = FindAttr(*def, *signature, name);
  return value != nullptr ? *value : tensorflow::AttrValue::default_instance();
}

NodeDef& Node::MutableDef() {
  if (def.use_count() > 1) def = std::make_shared<NodeDef>(*def);
  return const_cast<NodeDef&>(*def);  // No NodeDef is created const.
}

absl::StatusOr<Graph> Graph::FromGraphDef(tensorflow::GraphDef def, const OpRegistry& ops) {
  Graph graph(ops, FunctionLibrary());
  RETURN_IF_ERROR(graph.Import(std::move(def)));
  return graph;
}

absl::Status Graph::Import(tensorflow::GraphDef def) {
  RETURN_IF_ERROR(CheckGraphDefVersions(def.versions()));
  RETURN_IF_ERROR(CheckGraphSize(nodes_.size() + def.node_size(), def.ByteSizeLong()));
  RETURN_IF_ERROR(library_.Add(std::move(*def.mutable_library())));
  const NodeId first = size();
  std::vector<google::protobuf::RepeatedPtrField<std::string>> inputs(def.node_size());
  for (NodeDef& node : *def.mutable_node()) {
    if (!IsValidName(node.name())) {
      return InvalidArgument("Node '", node.name(), "': Node name contains invalid characters");
    }
    AddNewerAttrs(node);
    inputs[size() - first].Swap(node.mutable_input());
    ASSIGN_OR_RETURN(const NodeId id, AddUnconnected(std::move(node)));
    if (!imported_.try_emplace(nodes_[id].name(), id).second) {
      return InvalidArgument("Node '", nodes_[id].name(), "' is not unique");
    }
  }
  for (NodeId id = first; id < size(); ++id) {
    for (const std::string& input : inputs[id - first]) RETURN_IF_ERROR(Connect(id, input));
  }
  return CheckEdges(first);
}

absl::Status Graph::Connect(NodeId id, std::string_view input) {
  Node& node = nodes_[id];
  const bool is_control = absl::ConsumePrefix(&input, "^");
  const auto [name, index] = ParseTensorName(input);
  const std::optional<NodeId> source = Find(name);
  if (!source) {
    return InvalidArgument("Node '", node.name(), "': Unknown input node '", input, "'");
  }
  if (is_control) {
    node.controls.push_back(*source);
    return absl::OkStatus();
  }
  if (!node.controls.empty()) {
    return InvalidArgument("Node '", node.name(),
                           "': Control dependencies must come after regular dependencies");
  }
  const std::optional<Output> output = Resolve({*source, index});
  if (!output) {
    return OutOfRange("Node '", node.name(), "': Connecting to invalid output ", index,
                      " of source node ", name);
  }
  node.inputs.push_back(*output);
  return absl::OkStatus();
}

absl::StatusOr<NodeId> Graph::AddUnconnected(NodeDef def) {
  Node node;
  node.signature = ops_->FindSignature(def.op());
  if (node.signature != nullptr) {
    node.kind = KindOf(def.op());
  } else if (const tensorflow::FunctionDef* function = library_.Find(def.op())) {
    node.signature = &function->signature();
    node.kind = OpKind::kDirectCall;
  } else {
    return AtNode(NotFound("Op type not registered '", def.op(), "'"), def);
  }
  absl::StatusOr<NodeTypes> types = CheckNode(def, *node.signature);
  if (!types.ok()) return AtNode(types.status(), def);
  // An attr of a few bytes can give a node a million outputs.
  const auto edges = static_cast<double>(types->inputs.size() + types->outputs.size());
  if (!HasRoomFor(kBytesPerNode + edges * sizeof(EdgeType))) return OutOfMemory("reading a graph");
  node.types = *std::move(types);
  def.clear_input();
  node.def = std::make_shared<NodeDef>(std::move(def));
  return Add(std::move(node));
}

absl::Status Graph::CheckEdges(NodeId first) const {
  for (NodeId id = first; id < size(); ++id) {
    const Node& node = nodes_[id];
    if (node.inputs.size() != node.types.inputs.size()) {
      return InvalidArgument("Node '", node.name(), "' has ", node.inputs.size(), " inputs, but ",
                             node.op(), " takes ", node.types.inputs.size());
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Output input = node.inputs[i];
      const EdgeType given = type(input);
      const EdgeType wanted = node.types.inputs[i];
      if (given.dtype != wanted.dtype || (wanted.is_ref && !given.is_ref)) {
        return InvalidArgument("Input ", i, " of node ", node.name(), " was passed ",
                               TypeName(given), " from ", nodes_[input.node].name(), ":",
                               input.index, " incompatible with expected ", TypeName(wanted), ".");
      }
    }
  }
  return TopologicalOrder(first).status();
}

NodeId Graph::Add(Node node) {
  nodes_.push_back(std::move(node));
  return size() - 1;
}

void Graph::Truncate(NodeId first) {
  for (NodeId id = first; id < size(); ++id) {
    if (Find(nodes_[id].name()) == id) imported_.erase(nodes_[id].name());
    replaced_.erase(id);
  }
  nodes_.erase(nodes_.begin() + first, nodes_.end());
}

void Graph::Replace(NodeId id, Outputs outputs, NodeIds controls) {
  Node& node = nodes_[id];
  auto def = std::make_shared<NodeDef>();
  def->set_name(node.name());
  def->set_op("NoOp");
  def->set_device(node.def->device());
  node.def = std::move(def);
  node.signature = ops_->FindSignature("NoOp");
  node.kind = OpKind::kNoOp;
  node.types.inputs.clear();
  node.types.outputs.clear();
  node.inputs.clear();
  node.controls = std::move(controls);
  replaced_[id] = std::move(outputs);
}

std::optional<Output> Graph::Resolve(Output output) const {
  if (output.index < nodes_[output.node].types.outputs.size()) return output;
  const auto outputs = replaced_.find(output.node);
  if (outputs == replaced_.end() || output.index >= outputs->second.size()) return std::nullopt;
  return outputs->second[output.index];
}

void Graph::ResolveInputs(NodeId id) {
  for (Output& input : nodes_[id].inputs) input = Resolve(input).value_or(input);
}

std::optional<NodeId> Graph::Find(std::string_view name) const {
  const auto found = imported_.find(name);
  if (found == imported_.end()) return std::nullopt;
  return found->second;
}

absl::StatusOr<std::vector<NodeId>> Graph::TopologicalOrder(NodeId first) const {
  enum class Mark : uint8_t { kNew, kOpen, kDone };
  struct Visit {
    NodeId id;
    size_t next_edge;
  };
  std::vector<Mark> marks(size() - first, Mark::kNew);
  std::vector<NodeId> order;
  order.reserve(marks.size());
  std::vector<Visit> path;
  const auto open = [&](NodeId id) {
    if (marks[id - first] != Mark::kNew) return;
    marks[id - first] = Mark::kOpen;
    path.push_back({id, 0});
  };
  for (NodeId root = first; root < size(); ++root) {
    for (open(root); !path.empty();) {
      const NodeId id = path.back().id;
      const Node& node = nodes_[id];
      const size_t edge = path.back().next_edge++;
      if (edge == node.inputs.size() + node.controls.size()) {
        marks[id - first] = Mark::kDone;
        order.push_back(id);
        path.pop_back();
        continue;
      }
      const bool is_data = edge < node.inputs.size();
      const NodeId source =
          is_data ? node.inputs[edge].node : node.controls[edge - node.inputs.size()];
      if (source < first || (is_data && IsBackEdge(node.inputs[edge], node))) continue;
      if (marks[source - first] == Mark::kOpen) {
        return InvalidArgument("The graph has a cycle through the nodes '", node.name(), "' and '",
                               nodes_[source].name(), "'");
      }
      open(source);
    }
  }
  return order;
}

std::vector<bool> Graph::Ancestors(std::vector<NodeId> roots) const {
  std::vector<bool> reached(size());
  for (std::vector<NodeId> pending = std::move(roots); !pending.empty();) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (reached[id]) continue;
    reached[id] = true;
    for (const Output input : nodes_[id].inputs) pending.push_back(input.node);
    pending.insert(pending.end(), nodes_[id].controls.begin(), nodes_[id].controls.end());
  }
  return reached;
}

void Graph::RemoveUnused() {
  std::vector<NodeId> kept;
  for (NodeId id = 0; id < size(); ++id) {
    if (nodes_[id].is_kept) kept.push_back(id);
  }
  const std::vector<bool> is_used = Ancestors(std::move(kept));
  std::vector<NodeId> new_id(size());
  NodeId count = 0;
  for (NodeId id = 0; id < size(); ++id) {
    if (!is_used[id]) continue;
    if (count != id) nodes_[count] = std::move(nodes_[id]);
    new_id[id] = count++;
  }
  nodes_.erase(nodes_.begin() + count, nodes_.end());
  for (Node& node : nodes_) {
    for (Output& input : node.inputs) input.node = new_id[input.node];
    for (NodeId& control : node.controls) control = new_id[control];
  }
  imported_.clear();
  replaced_.clear();
}

std::pair<std::string_view, int> ParseTensorName(std::string_view name) {
  const size_t colon = name.rfind(':');
  int index = 0;
  if (colon == std::string_view::npos || !absl::SimpleAtoi(name.substr(colon + 1), &index) ||
      index < 0) {
    return {name, 0};
  }
  return {name.substr(0, colon), index};
}

}  // namespace tensord
