#include "tensord/lib/graph/functions/call_site.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "tensord/lib/graph/ir/node_origin.h"

namespace tensord {
namespace {

// These turn into many nodes, which would not all be dead if only one of the inputs were.
bool MayBeExpanded(OpKind kind) {
  return kind == OpKind::kDirectCall || kind == OpKind::kPartitionedCall || kind == OpKind::kIf ||
         kind == OpKind::kCase || kind == OpKind::kWhile;
}

bool NeedsGate(const Node& node, absl::Span<const CallSite::Argument> args) {
  size_t ungated = 0;
  const auto count = [&](NodeId source) {
    if (source < args.size() && !args[source].is_gated) ++ungated;
  };
  for (const Output input : node.inputs) count(input.node);
  for (const NodeId control : node.controls) count(control);
  return ungated == node.inputs.size() + node.controls.size() ||
         (ungated > 0 && MayBeExpanded(node.kind));
}

}  // namespace

CallSite::CallSite(Graph& graph, NodeId caller, NameSource& names)
    : graph_(graph),
      caller_id_(caller),
      caller_(graph[caller]),
      caller_device_(DeviceName::Parse(caller_.def->device()).value_or(DeviceName())),
      scope_(names.Next(caller_.name())) {}

DataType CallSite::TypeOf(Output value) const { return graph_.type(value).dtype; }

NodeBuilder CallSite::Begin(std::string_view op) {
  return {absl::StrCat(scope_, "/_", names_used_++, "_", op), op};
}

NodeBuilder CallSite::Begin(std::string_view op, Output input) {
  NodeBuilder node = Begin(op);
  node.Type("T", TypeOf(input)).Input(input);
  return node;
}

NodeId CallSite::Add(NodeBuilder& node) {
  const NodeId id = node.AddTo(graph_);
  graph_[id].MutableDef().set_device(caller_.def->device());
  graph_[id].is_inlined = true;
  InheritOrigin(graph_[id].MutableDef(), *caller_.def);
  return id;
}

Output CallSite::AddIdentity(Output value, absl::Span<const NodeId> controls) {
  return {Add(Begin("Identity", value).After(controls)), 0};
}

std::optional<NodeId> CallSite::AddBarrier(absl::Span<const NodeId> controls) {
  if (controls.empty()) return std::nullopt;
  return Add(Begin("NoOp").After(controls));
}

void CallSite::Adopt(Node& node, const std::string& prefix) const {
  node.is_inlined = true;
  tensorflow::NodeDef& def = node.MutableDef();
  def.set_name(prefix + def.name());
  if (def.device().empty()) {
    def.set_device(caller_.def->device());
  } else if (const auto own = DeviceName::Parse(def.device()); own.ok()) {
    def.set_device(own->CompletedBy(caller_device_).ToString());
  }
  auto& attrs = *def.mutable_attr();
  if (node.kind == OpKind::kEnter) attrs["frame_name"].mutable_s()->insert(0, prefix);
  if (const auto groups = attrs.find("_class"); groups != attrs.end()) {
    for (std::string& group : *groups->second.mutable_list()->mutable_s()) {
      if (std::string_view name = group; absl::ConsumePrefix(&name, "loc:@")) {
        group = absl::StrCat("loc:@", prefix, name);
      }
    }
  }
}

CallSite::Inlined CallSite::Inline(FunctionBody body, absl::Span<const Argument> args,
                                   std::optional<NodeId> gate, absl::Span<const NodeId> effects) {
  const std::string prefix = absl::StrCat(scope_, "/_", names_used_++, "/");
  // A body has its _Arg nodes first and its _Retval nodes last.
  const auto begin = static_cast<NodeId>(args.size());
  const NodeId end = body.graph.size() - static_cast<NodeId>(body.results.size());
  const NodeId offset = graph_.size() - begin;
  for (NodeId id = begin; id < end; ++id) graph_.Add(std::move(body.graph[id]));

  const auto move_value = [&](Output value) {
    return value.node < begin ? args[value.node].value : Output{value.node + offset, value.index};
  };
  // The producer of an argument is no substitute: it may be a Switch, or be fed.
  const auto move_control = [&](NodeId id) {
    return id < begin ? AddIdentity(args[id].value).node : id + offset;
  };
  for (NodeId id = begin + offset; id < end + offset; ++id) {
    NodeIds controls;
    for (const NodeId control : NodeIds(graph_[id].controls)) {
      controls.push_back(move_control(control));
    }
    Node& node = graph_[id];
    if (gate && NeedsGate(node, args)) controls.push_back(*gate);
    node.controls = std::move(controls);
    for (Output& input : node.inputs) input = move_value(input);
    Adopt(node, prefix);
  }

  Inlined inlined;
  for (const NodeId result : body.results) {
    const Output value = move_value(body.graph[result].inputs[0]);
    const bool needs_gate = gate && NeedsGate(body.graph[result], args);
    inlined.results.push_back(needs_gate ? AddIdentity(value, {*gate}) : value);
  }
  for (const NodeId effect : effects) inlined.effects.push_back(move_control(effect));
  return inlined;
}

void CallSite::Finish(const Outputs& outputs, NodeIds effects) {
  for (const Output output : outputs) effects.push_back(output.node);
  graph_.Replace(caller_id_, outputs, std::move(effects));
}

std::string NameAsWritten(const Node& node) {
  const auto is_added = [](std::string_view part) { return absl::StartsWith(part, "_"); };
  std::vector<std::string_view> parts = absl::StrSplit(node.name(), '/');
  if (!node.is_inlined || is_added(parts.back())) return "";
  parts.erase(std::remove_if(parts.begin(), parts.end(), is_added), parts.end());
  return absl::StrJoin(parts, "/");
}

bool HasTypes(const FunctionBody& body, absl::Span<const EdgeType> args,
              absl::Span<const EdgeType> results) {
  const auto fits = [&](NodeId id, EdgeType type) {
    return !type.is_ref && body.graph[id].attr("T").type() == static_cast<int>(type.dtype);
  };
  return std::equal(body.args.begin(), body.args.end(), args.begin(), args.end(), fits) &&
         std::equal(body.results.begin(), body.results.end(), results.begin(), results.end(), fits);
}

}  // namespace tensord
