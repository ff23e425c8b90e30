#include "tensord/lib/graph/placement/colocation.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "tensord/lib/graph/functions/function_body.h"
#include "tensord/lib/graph/ir/node_origin.h"

namespace tensord {
namespace {

bool IsHandle(EdgeType type) { return type.is_ref || type.dtype == DataType::kResource; }

bool CreatesState(const Node& node) {
  return std::any_of(node.types.outputs.begin(), node.types.outputs.end(), IsHandle) &&
         std::none_of(node.types.inputs.begin(), node.types.inputs.end(), IsHandle);
}

// These only hand their resources on, so may take them from any device.
bool PassesResourcesOn(const Node& node) {
  if (node.kind == OpKind::kPartitionedCall || node.kind == OpKind::kRetval ||
      node.op() == "IdentityN" || node.op() == "RemoteCall") {
    return true;
  }
  const auto& attrs = node.signature->attr();
  return absl::StrContains(node.op(), "Dataset") &&
         std::any_of(attrs.begin(), attrs.end(),
                     [](const auto& attr) { return attr.type() == "func"; });
}

// Their kernels can reach a resource on another device, though more slowly.
bool RunsFunctions(const Node& node) {
  return node.kind == OpKind::kDirectCall || node.kind == OpKind::kIf ||
         node.kind == OpKind::kCase || node.kind == OpKind::kWhile;
}

// Numbers each distinct device name, so that a node costs one look-up and a merge seldom any.
class DeviceConstraints {
 public:
  static constexpr int kAnywhere = 0;

  explicit DeviceConstraints(std::deque<DeviceName>& names) : names_(names) { Add(DeviceName()); }

  const DeviceName& operator[](int constraint) const { return names_[constraint]; }

  int Add(const DeviceName& name) {
    const auto [found, is_new] = by_text_.try_emplace(name.ToString(), names_.size());
    if (is_new) names_.push_back(name);
    return found->second;
  }

  absl::StatusOr<int> Parse(const std::string& text) {
    if (const auto found = by_text_.find(text); found != by_text_.end()) return found->second;
    ASSIGN_OR_RETURN(const DeviceName name, DeviceName::Parse(text));
    const int constraint = Add(name);
    by_text_[text] = constraint;
    return constraint;
  }

  // What satisfies both. If `is_soft`, they need only agree on the task.
  std::optional<int> Merge(int a, int b, bool is_soft) {
    if (a == b || b == kAnywhere) return a;
    if (a == kAnywhere) return b;
    DeviceName first = names_[a];
    if (is_soft && !first.IsCompatibleWith(names_[b])) first = first.WithoutDevice();
    if (!first.IsCompatibleWith(names_[b])) return std::nullopt;
    return Add(first.CompletedBy(names_[b]));
  }

 private:
  std::deque<DeviceName>& names_;
  absl::flat_hash_map<std::string, int> by_text_;
};

class Finder {
 public:
  Finder(const Graph& graph, const DeviceSet& devices, bool is_soft)
      : graph_(graph), devices_(devices), is_soft_(is_soft), constraints_(result_.constraints) {}

  absl::StatusOr<Colocation> Run() && {
    sets_.reserve(graph_.size());
    for (NodeId id = 0; id < graph_.size(); ++id) RETURN_IF_ERROR(AddSet(id));
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (!IsSoft(graph_[id])) RETURN_IF_ERROR(JoinNamedGroups(id));
    }
    for (NodeId id = 0; id < graph_.size(); ++id) RETURN_IF_ERROR(JoinResources(id));
    // These come last, since such a node can run outside its group but not away from its resource.
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (IsSoft(graph_[id])) RETURN_IF_ERROR(JoinNamedGroups(id));
    }
    result_.group_of.resize(graph_.size());
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (Root(id) != id) continue;
      const Set& set = sets_[id];
      result_.group_of[id] = static_cast<int>(result_.groups.size());
      const int wanted =
          set.pinned != kNoDevice
              ? set.anchor
              : constraints_.Merge(set.anchor, set.requested, false).value_or(set.anchor);
      result_.groups.push_back({wanted, set.is_inlined});
    }
    for (NodeId id = 0; id < graph_.size(); ++id) result_.group_of[id] = result_.group_of[Root(id)];
    return std::move(result_);
  }

 private:
  // A node of a union-find forest. All but `parent` count at a root only.
  struct Set {
    NodeId parent;
    int requested;
    int anchor;  // Where the set's state is, or was asked to be.
    DeviceId pinned;
    bool is_inlined;
  };

  bool IsSoft(const Node& node) const { return is_soft_ || node.is_inlined; }

  absl::Status AddSet(NodeId id) {
    const Node& node = graph_[id];
    const absl::StatusOr<int> requested = constraints_.Parse(node.def->device());
    if (!requested.ok()) return AtNode(requested.status(), *node.def);
    int anchor = CreatesState(node) ? *requested : DeviceConstraints::kAnywhere;
    if (node.device != kNoDevice) {
      ASSIGN_OR_RETURN(anchor, constraints_.Parse(devices_[node.device].name));
    }
    sets_.push_back({id, *requested, anchor, node.device, node.is_inlined});
    return absl::OkStatus();
  }

  NodeId Root(NodeId id) {
    while (sets_[id].parent != id) id = sets_[id].parent = sets_[sets_[id].parent].parent;
    return id;
  }

  // Fails, and changes nothing, if the two sets have state on different devices.
  bool Join(Set& kept, Set& absorbed, int requested, bool is_soft) {
    const bool are_both_pinned = kept.pinned != kNoDevice && absorbed.pinned != kNoDevice;
    const std::optional<int> anchor =
        constraints_.Merge(kept.anchor, absorbed.anchor, is_soft && !are_both_pinned);
    if (!anchor) return false;
    if (kept.pinned == kNoDevice) {
      kept.pinned = absorbed.pinned;
      kept.anchor = kept.pinned != kNoDevice ? absorbed.anchor : *anchor;
    }
    kept.requested = requested;
    kept.is_inlined = kept.is_inlined && absorbed.is_inlined;
    absorbed.parent = kept.parent;
    return true;
  }

  absl::Status Conflict(NodeId a, NodeId b, std::string_view reason) {
    const auto constraint = [&](NodeId id) {
      const Set& set = sets_[Root(id)];
      return constraints_[set.anchor].CompletedBy(constraints_[set.requested]).ToString();
    };
    return InvalidArgument("Cannot colocate nodes {{colocation_node ", graph_[a].name(),
                           "}} and {{colocation_node ", graph_[b].name(), "}}, which ", reason,
                           ": one needs '", constraint(a), "' and the other '", constraint(b), "'");
  }

  absl::Status JoinNamedGroups(NodeId id) {
    const Node& node = graph_[id];
    const auto groups = node.def->attr().find("_class");
    if (groups == node.def->attr().end()) return absl::OkStatus();
    const bool is_soft = IsSoft(node);
    for (std::string_view name : groups->second.list().s()) {
      if (!absl::ConsumePrefix(&name, "loc:@")) continue;
      const NodeId other = FirstOfGroup(name, id);
      Set& theirs = sets_[Root(other)];
      Set& own = sets_[Root(id)];
      if (&own == &theirs) continue;
      const std::optional<int> requested =
          constraints_.Merge(own.requested, theirs.requested, is_soft);
      if ((!requested || !Join(theirs, own, *requested, is_soft)) && !is_soft) {
        return Conflict(other, id, "are in one colocation group");
      }
    }
    return absl::OkStatus();
  }

  // The node that a group is named after, which need not exist, else its first member.
  NodeId FirstOfGroup(std::string_view name, NodeId member) {
    if (by_name_.empty()) {
      for (NodeId id = 0; id < graph_.size(); ++id) by_name_.try_emplace(graph_[id].name(), id);
    }
    return by_name_.try_emplace(name, member).first->second;
  }

  absl::Status JoinResources(NodeId id) {
    const Node& node = graph_[id];
    const bool is_soft = IsSoft(node) || RunsFunctions(node);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!IsHandle(node.types.inputs[i]) || PassesResourcesOn(node)) continue;
      const NodeId source = Origin(node.inputs[i]).node;
      Set& theirs = sets_[Root(source)];
      Set& own = sets_[Root(id)];
      if (&own == &theirs) continue;
      // A device that a body got from its caller must not draw the client's variable there.
      const int requested = own.is_inlined && !theirs.is_inlined
                                ? theirs.requested
                                : constraints_.Merge(own.requested, theirs.requested, false)
                                      .value_or(theirs.requested);
      if (!Join(theirs, own, requested, is_soft) && !is_soft) {
        return Conflict(source, id, "a reference or resource edge connects");
      }
    }
    return absl::OkStatus();
  }

  // Follows a resource back through the nodes that only hand it on.
  Output Origin(Output handle) {
    Outputs path;
    for (int input = 0; (input = InputReturnedAs(handle)) >= 0;) {
      path.push_back(handle);
      const auto known = origins_.find(handle);
      handle = known != origins_.end() ? known->second : graph_[handle.node].inputs[input];
    }
    for (const Output passed : path) origins_[passed] = handle;
    return handle;
  }

  int InputReturnedAs(Output handle) {
    const Node& node = graph_[handle.node];
    if (node.kind == OpKind::kWhile || node.op() == "IdentityN") return handle.index;
    if (node.kind != OpKind::kPartitionedCall && node.kind != OpKind::kDirectCall) return -1;
    const auto [inputs, is_new] = returned_inputs_.try_emplace(handle.node);
    if (is_new) {
      inputs->second.assign(node.types.outputs.size(), -1);
      const auto body = FunctionBody::Instantiate(CalleeOf(node), graph_.library(), graph_.ops());
      if (body.ok() && body->args.size() == node.inputs.size() &&
          body->results.size() == node.types.outputs.size()) {
        for (int i = 0; i < body->results.size(); ++i) {
          inputs->second[i] = body->ArgumentReturnedAs(i);
        }
      }
    }
    return inputs->second[handle.index];
  }

  const Graph& graph_;
  const DeviceSet& devices_;
  const bool is_soft_;
  Colocation result_;
  DeviceConstraints constraints_;
  std::vector<Set> sets_;
  absl::flat_hash_map<std::string_view, NodeId> by_name_;
  absl::flat_hash_map<Output, Output> origins_;
  absl::flat_hash_map<NodeId, std::vector<int>> returned_inputs_;
};

}  // namespace

absl::StatusOr<Colocation> Colocation::Find(const Graph& graph, const DeviceSet& devices,
                                            bool is_soft) {
  return Finder(graph, devices, is_soft).Run();
}

}  // namespace tensord
