#include "tensord/lib/graph/ir/assigned_values.h"

#include <string_view>
#include <vector>

#include "absl/algorithm/container.h"

namespace tensord {
namespace {

// Their first output may share the elements of their first input, or of any for a Merge.
constexpr std::string_view kForwardingOps[] = {
    "Enter",   "EnsureShape", "Exit",     "ExpandDims", "Identity",     "Merge",
    "Reshape", "Slice",       "Snapshot", "Squeeze",    "StopGradient", "Switch"};

}  // namespace

absl::flat_hash_set<NodeId> FindAssignedValues(const Graph& graph) {
  std::vector<NodeId> sources;
  for (const Node& node : graph.nodes()) {
    if (node.op() == "Assign" || node.op() == "AssignVariableOp") {
      sources.push_back(node.inputs[1].node);
    }
  }
  absl::flat_hash_set<NodeId> assigned;
  while (!sources.empty()) {
    const NodeId id = sources.back();
    sources.pop_back();
    const Node& node = graph[id];
    if (!assigned.insert(id).second || !absl::c_linear_search(kForwardingOps, node.op())) continue;
    const size_t count = node.op() == "Merge" ? node.inputs.size() : 1;
    for (size_t i = 0; i < count; ++i) sources.push_back(node.inputs[i].node);
  }
  return assigned;
}

}  // namespace tensord
