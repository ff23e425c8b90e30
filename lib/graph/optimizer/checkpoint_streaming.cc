#include "tensord/lib/graph/optimizer/checkpoint_streaming.h"

#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/graph/optimizer/redefine.h"

namespace tensord {
namespace {

constexpr std::string_view kLendOp = "_LendVariableOp";
constexpr std::string_view kRestoreOverOp = "_RestoreOver";

bool IsCheckpointOp(const Node& node) { return node.op() == "SaveV2" || node.op() == "RestoreV2"; }

bool ShareDevice(const Node& a, const Node& b) { return a.def->device() == b.def->device(); }

// It waits for nothing, so any node outside loops may read it.
bool IsFreeVariable(const Node& node) {
  return (node.op() == "VariableV2" || node.op() == "Variable" || node.op() == "VarHandleOp") &&
         node.controls.empty();
}

class CheckpointStreamer {
 public:
  explicit CheckpointStreamer(Graph& graph) : graph_(graph), waiters_(graph.size()) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      for (const Output input : graph[id].inputs) readers_[input].push_back(id);
      for (const NodeId control : graph[id].controls) waiters_[control].push_back(id);
    }
  }

  absl::Status LendVariablesTo(NodeId save) {
    for (const Output input : Outputs(graph_[save].inputs)) {
      const std::optional<NodeId> read = FindPostponableRead(input, save);
      if (!read) continue;
      tensorflow::NodeDef lend = *graph_[*read].def;
      lend.set_op(kLendOp);
      RETURN_IF_ERROR(Redefine(graph_, *read, std::move(lend)));
    }
    return absl::OkStatus();
  }

  absl::Status TellVariablesTo(NodeId restore) {
    Outputs variables;
    tensorflow::NodeDef def = *graph_[restore].def;
    def.set_op(kRestoreOverOp);
    tensorflow::AttrValue types;
    tensorflow::AttrValue outputs;
    for (int index = 0; index < graph_[restore].types.outputs.size(); ++index) {
      const std::optional<Output> variable = FindAssignedVariable({restore, index});
      if (!variable) continue;
      variables.push_back(*variable);
      types.mutable_list()->add_type(ToProto(graph_.type(*variable).dtype));
      outputs.mutable_list()->add_i(index);
    }
    if (variables.empty()) return absl::OkStatus();
    (*def.mutable_attr())["Tvariables"] = std::move(types);
    (*def.mutable_attr())["outputs"] = std::move(outputs);
    absl::c_copy(variables, std::back_inserter(graph_[restore].inputs));
    return Redefine(graph_, restore, std::move(def));
  }

 private:
  std::optional<NodeId> SoleReader(Output output) const {
    const auto found = readers_.find(output);
    if (found == readers_.end() || found->second.size() != 1) return std::nullopt;
    return found->second.front();
  }

  // A read may be put off until the save if all that waits for it waits for the save too.
  std::optional<NodeId> FindPostponableRead(Output value, NodeId save) const {
    const auto follows_save = [&](NodeId waiter) {
      return waiter == save || absl::c_linear_search(waiters_[save], waiter);
    };
    while (SoleReader(value) && absl::c_all_of(waiters_[value.node], follows_save)) {
      const Node& source = graph_[value.node];
      if (source.op() == "ReadVariableOp") return value.node;
      if (source.kind != OpKind::kIdentity) break;
      value = source.inputs[0];
    }
    return std::nullopt;
  }

  // An assignment may start early if it waits for nothing but the value.
  std::optional<Output> FindAssignedVariable(Output value) const {
    const Node& restore = graph_[value.node];
    while (const std::optional<NodeId> id = SoleReader(value)) {
      const Node& reader = graph_[*id];
      if (!reader.controls.empty() || !ShareDevice(reader, restore)) break;
      if (reader.op() == "Assign" || reader.op() == "AssignVariableOp") {
        if (IsFreeVariable(graph_[reader.inputs[0].node])) return reader.inputs[0];
      }
      if (reader.kind != OpKind::kIdentity) break;
      value = {*id, 0};
    }
    return std::nullopt;
  }

  Graph& graph_;
  absl::flat_hash_map<Output, NodeIds> readers_;
  std::vector<NodeIds> waiters_;  // For each node, those that have a control edge from it.
};

}  // namespace

absl::Status StreamCheckpoints(Graph& graph) {
  if (absl::c_none_of(graph.nodes(), IsCheckpointOp)) return absl::OkStatus();
  // A registry need not have the built-in kernels.
  const auto has = [&](std::string_view op) { return graph.ops().FindSignature(op) != nullptr; };
  if (!has(kLendOp) || !has(kRestoreOverOp)) return absl::OkStatus();
  CheckpointStreamer streamer(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!IsCheckpointOp(graph[id])) continue;
    RETURN_IF_ERROR(graph[id].op() == "SaveV2" ? streamer.LendVariablesTo(id)
                                               : streamer.TellVariablesTo(id));
  }
  return absl::OkStatus();
}

}  // namespace tensord
