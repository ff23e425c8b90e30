#include "tensord/lib/graph/optimizer/table_updates.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/graph/ir/node_origin.h"
#include "tensord/lib/graph/optimizer/edge_index.h"
#include "tensord/lib/graph/optimizer/joint_start.h"
#include "tensord/lib/graph/optimizer/table_nodes.h"

namespace tensord {
namespace {

constexpr std::string_view kFusedOp = "_UpdateTables";
// As many as the kernel takes.
constexpr size_t kMaxMembers = 64;

enum class Role : uint8_t { kNone, kRead, kMap, kDensify, kAssign, kScatter };

Role RoleOf(const Node& node) {
  const std::string& op = node.op();
  if (op == "ReadVariableOp") return GivesFloats(node) ? Role::kRead : Role::kNone;
  if (op == "AssignVariableOp" || op == "AssignAddVariableOp" || op == "AssignSubVariableOp") {
    return Role::kAssign;
  }
  if (op == "ResourceScatterAdd" || op == "ResourceScatterSub") return Role::kScatter;
  if (IsDensification(node)) return Role::kDensify;
  return IsElementwise(node) ? Role::kMap : Role::kNone;
}

bool IsWrite(Role role) { return role == Role::kAssign || role == Role::kScatter; }
bool IsSparse(Role role) { return role == Role::kDensify || role == Role::kScatter; }

// Whether that input is as large as a table, or else a scalar.
bool TakesTable(Role role, int slot) {
  return role == Role::kMap || (role == Role::kAssign && slot == 1);
}

using Group = std::vector<NodeId>;

class UpdateFuser {
 public:
  UpdateFuser(Graph& graph, std::vector<Role> roles, std::vector<NodeId> order, NameSource& names)
      : graph_(graph),
        edges_(graph),
        names_(names),
        roles_(std::move(roles)),
        order_(std::move(order)),
        ranks_(graph.size()) {
    for (int rank = 0; rank < order_.size(); ++rank) ranks_[order_[rank]] = rank;
  }

  absl::Status Run() {
    KeepNodesOnTables();
    for (const NodeId id : order_) {
      if (graph_[id].kind == OpKind::kConst) FreeConstant(id);
    }
    for (const Group& group : JoinByVariable(FindFormulas())) {
      const Group members = MembersOf(group);
      const auto has = [&](auto matches) {
        return absl::c_any_of(members, [&](NodeId id) { return matches(roles_[id]); });
      };
      if (has(IsSparse) && has([](Role role) { return role == Role::kAssign; }) &&
          CanFuse(members)) {
        RETURN_IF_ERROR(Fuse(members));
      }
    }
    return absl::OkStatus();
  }

 private:
  Output HandleOf(NodeId id) const { return graph_[id].inputs[0]; }
  bool HasHandle(NodeId id) const { return roles_[id] == Role::kRead || IsWrite(roles_[id]); }

  // There are no shapes. A value is taken for a table if it comes from a dense gradient, or from a
  // variable that is scattered into or assigned a table. The others lose their roles, and so do
  // those whose value is wanted for anything else.
  void KeepNodesOnTables() {
    std::vector<bool> is_on_table(graph_.size());
    absl::flat_hash_set<Output> tables;
    std::vector<NodeId> pending;
    for (const NodeId id : order_) {
      if (IsSparse(roles_[id])) pending.push_back(id);
    }
    while (!pending.empty()) {
      const NodeId id = pending.back();
      pending.pop_back();
      if (is_on_table[id]) continue;
      is_on_table[id] = true;
      for (const auto [reader, slot, output] : edges_.readers(id)) {
        if (TakesTable(roles_[reader], slot)) pending.push_back(reader);
      }
      if (!IsWrite(roles_[id]) || !tables.insert(HandleOf(id)).second) continue;
      for (const auto [reader, slot, output] : edges_.readers(HandleOf(id).node)) {
        if (roles_[reader] == Role::kRead && HandleOf(reader) == HandleOf(id)) {
          pending.push_back(reader);
        }
      }
    }
    for (auto id = order_.rbegin(); id != order_.rend(); ++id) {
      const Node& node = graph_[*id];
      const auto stays = [&](EdgeIndex::Reader reader) {
        return TakesTable(roles_[reader.node], reader.slot);
      };
      const auto is_reference = [&](Output input) { return graph_.type(input).is_ref; };
      const bool is_used = IsWrite(roles_[*id]) || !edges_.readers(*id).empty();
      if (!is_on_table[*id] || !is_used || !absl::c_all_of(edges_.readers(*id), stays) ||
          absl::c_any_of(node.inputs, is_reference)) {
        roles_[*id] = Role::kNone;
      }
    }
  }

  // A constant that is made under `tf.control_dependencies` would stand between two members. Its
  // readers wait in its place, and the variable's handle keeps it in its loop.
  void FreeConstant(NodeId id) {
    const auto maps = [&](EdgeIndex::Reader reader) { return roles_[reader.node] == Role::kMap; };
    if (!edges_.waiters(id).empty() || !absl::c_all_of(edges_.readers(id), maps)) return;
    for (const NodeId control : NodeIds(graph_[id].controls)) {
      if (!HasHandle(control)) continue;
      edges_.ReplaceControl(id, control, HandleOf(control).node);
      for (const EdgeIndex::Reader reader : edges_.readers(id)) {
        edges_.AddControl(reader.node, control);
      }
    }
  }

  // The nodes with roles, as the sets that data edges connect, in the order of their last writes.
  std::vector<Group> FindFormulas() const {
    std::vector<Group> formulas;
    std::vector<bool> is_taken(graph_.size());
    for (auto last = order_.rbegin(); last != order_.rend(); ++last) {
      Group formula;
      const auto take = [&](NodeId id) {
        if (roles_[id] == Role::kNone || is_taken[id]) return;
        is_taken[id] = true;
        formula.push_back(id);
      };
      take(*last);
      for (size_t i = 0; i < formula.size(); ++i) {
        const NodeId id = formula[i];
        for (const Output input : graph_[id].inputs) take(input.node);
        for (const EdgeIndex::Reader reader : edges_.readers(id)) take(reader.node);
      }
      if (!formula.empty()) formulas.push_back(std::move(formula));
    }
    absl::c_reverse(formulas);
    return formulas;
  }

  // Each formula takes in the latest groups that use its variables, where it can.
  std::vector<Group> JoinByVariable(std::vector<Group> groups) const {
    absl::flat_hash_map<Output, size_t> latest;
    for (size_t i = 0; i < groups.size(); ++i) {
      for (const NodeId id : Group(groups[i])) {
        const auto earlier = HasHandle(id) ? latest.find(HandleOf(id)) : latest.end();
        if (earlier == latest.end() || groups[earlier->second].empty()) continue;
        Group joined = groups[earlier->second];
        if (joined.size() + groups[i].size() > kMaxMembers) continue;
        joined.insert(joined.end(), groups[i].begin(), groups[i].end());
        if (!CanFuse(MembersOf(joined))) continue;
        groups[i] = std::move(joined);
        groups[earlier->second].clear();
      }
      for (const NodeId id : groups[i]) {
        if (HasHandle(id)) latest[HandleOf(id)] = i;
      }
    }
    return groups;
  }

  // In an order in which they can run. A variable that the group only reads is an operand like any
  // other. Reads come as early as they can, as they do when the nodes run one by one.
  Group MembersOf(const Group& group) const {
    absl::flat_hash_set<Output> written;
    for (const NodeId id : group) {
      if (IsWrite(roles_[id])) written.insert(HandleOf(id));
    }
    Group members;
    for (const NodeId id : group) {
      if (roles_[id] != Role::kRead || written.contains(HandleOf(id))) members.push_back(id);
    }
    absl::c_sort(members, [&](NodeId a, NodeId b) { return ranks_[a] < ranks_[b]; });
    absl::flat_hash_map<NodeId, int> depths;
    for (const NodeId id : members) {
      int depth = IsWrite(roles_[id]) ? 1 : 0;
      const auto follow = [&](NodeId source) {
        if (depths.contains(source)) depth = std::max(depth, depths[source] + 1);
      };
      for (const Output input : graph_[id].inputs) follow(input.node);
      for (const NodeId control : graph_[id].controls) follow(control);
      depths[id] = depth;
    }
    absl::c_stable_sort(members, [&](NodeId a, NodeId b) { return depths[a] < depths[b]; });
    return members;
  }

  DataType TypeOfMember(NodeId id) const {
    return IsWrite(roles_[id]) ? FromProto(graph_[id].attr("dtype").type())
                               : graph_.type({id, 0}).dtype;
  }

  bool CanFuse(const Group& members) const {
    const DataType dtype = TypeOfMember(members.front());
    const auto is_like_first = [&](NodeId id) {
      return TypeOfMember(id) == dtype &&
             graph_[id].def->device() == graph_[members.front()].def->device();
    };
    return members.size() <= kMaxMembers && TypeSet(kFullFloatTypes).contains(dtype) &&
           absl::c_all_of(members, is_like_first) && CanStartJointly(graph_, edges_, members);
  }

  // See table_update_op.h for how it lists the members.
  absl::StatusOr<NodeId> AddFusedNode(const Group& members) {
    const tensorflow::NodeDef& last = *graph_[members.back()].def;
    tensorflow::NodeDef def;
    def.set_name(names_.Next(last.name()));
    def.set_op(kFusedOp);
    def.set_device(last.device());
    InheritOrigin(def, last);
    tensorflow::AttrValue types;
    tensorflow::AttrValue ops;
    tensorflow::AttrValue arguments;
    Outputs inputs;
    NodeIds controls;
    for (const NodeId id : members) {
      ops.mutable_list()->add_s(graph_[id].op());
      for (const Output input : graph_[id].inputs) {
        if (const auto member = absl::c_find(members, input.node); member != members.end()) {
          arguments.mutable_list()->add_i(-1 - (member - members.begin()));
          continue;
        }
        const auto position = absl::c_find(inputs, input) - inputs.begin();
        arguments.mutable_list()->add_i(position);
        if (position < inputs.size()) continue;
        inputs.push_back(input);
        types.mutable_list()->add_type(ToProto(graph_.type(input).dtype));
      }
      for (const NodeId control : graph_[id].controls) {
        if (!absl::c_linear_search(members, control)) controls.push_back(control);
      }
    }
    auto& attrs = *def.mutable_attr();
    attrs["T"].set_type(ToProto(TypeOfMember(members.front())));
    attrs["Tinputs"] = std::move(types);
    attrs["ops"] = std::move(ops);
    attrs["arguments"] = std::move(arguments);
    ASSIGN_OR_RETURN(const NodeId fused, graph_.AddUnconnected(std::move(def)));
    graph_[fused].inputs = std::move(inputs);
    graph_[fused].controls = std::move(controls);
    return fused;
  }

  absl::Status Fuse(const Group& members) {
    ASSIGN_OR_RETURN(const NodeId fused, AddFusedNode(members));
    const auto begin = [&](std::string_view op) {
      return NodeBuilder(names_.Next(graph_[fused].name()), op);
    };
    const auto add = [&](NodeBuilder& node) {
      const NodeId id = node.AddTo(graph_);
      graph_[id].MutableDef().set_device(graph_[fused].def->device());
      edges_.NoteNewNodes();
      return id;
    };
    const auto either = [&](Output a, Output b) {
      return add(begin("Merge").Type("T", DataType::kBool).Int("N", 2).Input(a).Input(b));
    };
    // One dead input makes the fused node dead, but not all the members. So that counts as no.
    tensorflow::TensorProto no;
    no.set_dtype(tensorflow::DT_BOOL);
    no.add_bool_val(false);
    const NodeId ended = add(begin("ControlTrigger").After({fused}));
    const NodeId otherwise = add(begin("Const").Value(std::move(no)).After({ended}));
    const Output is_done = {either({fused, 0}, {otherwise, 0}), 0};
    const NodeId fork =
        add(begin("Switch").Type("T", DataType::kBool).Input(is_done).Input(is_done));
    const auto if_declined = [&](absl::Span<const NodeId> controls) {
      return add(begin("Identity").Type("T", DataType::kBool).Input({fork, 0}).After(controls));
    };
    const NodeId pivot = if_declined({});

    const auto is_member = [&](NodeId id) { return absl::c_linear_search(members, id); };
    for (const NodeId id : members) {
      const auto comes_from_member = [&](Output input) { return is_member(input.node); };
      if (absl::c_none_of(graph_[id].inputs, comes_from_member)) edges_.AddControl(id, pivot);
      NodeIds waiters(edges_.waiters(id).begin(), edges_.waiters(id).end());
      waiters.erase(std::remove_if(waiters.begin(), waiters.end(), is_member), waiters.end());
      if (waiters.empty()) continue;
      const NodeId end = either({fork, 1}, {if_declined({id}), 0});
      for (const NodeId waiter : waiters) edges_.ReplaceControl(waiter, id, end);
    }
    return absl::OkStatus();
  }

  Graph& graph_;
  EdgeIndex edges_;
  NameSource& names_;
  // These cover the nodes that were there at first.
  std::vector<Role> roles_;
  const std::vector<NodeId> order_;
  std::vector<int> ranks_;
};

}  // namespace

absl::Status FuseTableUpdates(Graph& graph, NameSource& names) {
  // A registry need not have the built-in kernels.
  if (graph.ops().FindSignature(kFusedOp) == nullptr) return absl::OkStatus();
  std::vector<Role> roles;
  roles.reserve(graph.size());
  for (const Node& node : graph.nodes()) roles.push_back(RoleOf(node));
  if (absl::c_none_of(roles, IsSparse) || !absl::c_linear_search(roles, Role::kAssign)) {
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(std::vector<NodeId> order, graph.TopologicalOrder());
  return UpdateFuser(graph, std::move(roles), std::move(order), names).Run();
}

}  // namespace tensord
