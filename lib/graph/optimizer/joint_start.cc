#include "tensord/lib/graph/optimizer/joint_start.h"

#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "tensord/lib/graph/ir/transfer_nodes.h"

namespace tensord {
namespace {

constexpr size_t kMaxVisited = 1024;

using NodeSet = absl::flat_hash_set<NodeId>;

// Whether it may wait for, or wake, something that no edge shows: a transfer, a queue, a function.
bool TalksToOthers(const Node& node) {
  if (node.kind == OpKind::kArg || node.kind == OpKind::kRetval) return false;
  if (node.kind == OpKind::kRecv && IsClientTerminated(*node.def)) {
    return node.types.outputs[0].dtype != DataType::kResource;  // A function's variables.
  }
  const auto is_named = [&](const char* part) { return absl::StrContains(node.op(), part); };
  return node.signature->is_stateful() && !is_named("Var") && !is_named("Gather") &&
         !is_named("Scatter");
}

// The nodes before and after a set of members, and the paths through them.
class Surroundings {
 public:
  Surroundings(const Graph& graph, absl::Span<const NodeId> members)
      : graph_(graph), members_(members.begin(), members.end()) {}

  // False if a path leaves the members and comes back, or there are too many nodes.
  bool FindLater(const EdgeIndex& edges) {
    NodeSet seen = members_;
    for (std::vector<NodeId> pending(members_.begin(), members_.end()); !pending.empty();) {
      const NodeId id = pending.back();
      pending.pop_back();
      // Nothing in this iteration of a loop can depend on what follows it.
      if (graph_[id].kind == OpKind::kNextIteration) continue;
      if (!members_.contains(id) && TalksToOthers(graph_[id])) outlets_.push_back(id);
      NodeIds& next = successors_[id];
      next.assign(edges.waiters(id).begin(), edges.waiters(id).end());
      for (const EdgeIndex::Reader reader : edges.readers(id)) next.push_back(reader.node);
      for (const NodeId successor : next) {
        if (members_.contains(successor) && !members_.contains(id)) return false;
        if (seen.insert(successor).second) pending.push_back(successor);
      }
      if (seen.size() > kMaxVisited) return false;
    }
    return true;
  }

  // False if there are too many nodes.
  bool FindEarlier() {
    NodeSet seen = members_;
    for (std::vector<NodeId> pending(members_.begin(), members_.end()); !pending.empty();) {
      const NodeId id = pending.back();
      pending.pop_back();
      const Node& node = graph_[id];
      if (!members_.contains(id) && TalksToOthers(node)) inlets_.push_back(id);
      const auto visit = [&](NodeId source) {
        if (!members_.contains(source)) successors_[source].push_back(id);
        if (seen.insert(source).second) pending.push_back(source);
      };
      for (const Output input : node.inputs) {
        if (!graph_.IsBackEdge(input, node)) visit(input.node);
      }
      for (const NodeId control : node.controls) visit(control);
      if (seen.size() > kMaxVisited) return false;
    }
    return true;
  }

  bool has_outlets() const { return !outlets_.empty(); }

  bool DoAllInletsReachAllOutlets() const {
    return absl::c_all_of(inlets_, [&](NodeId inlet) {
      NodeSet reached;
      for (std::vector<NodeId> pending = {inlet}; !pending.empty();) {
        const auto next = successors_.find(pending.back());
        pending.pop_back();
        if (next == successors_.end()) continue;
        for (const NodeId id : next->second) {
          if (reached.insert(id).second) pending.push_back(id);
        }
      }
      return absl::c_all_of(outlets_, [&](NodeId outlet) { return reached.contains(outlet); });
    });
  }

 private:
  const Graph& graph_;
  const NodeSet members_;
  absl::flat_hash_map<NodeId, NodeIds> successors_;
  std::vector<NodeId> inlets_;
  std::vector<NodeId> outlets_;
};

}  // namespace

bool CanStartJointly(const Graph& graph, const EdgeIndex& edges, absl::Span<const NodeId> members) {
  Surroundings around(graph, members);
  if (!around.FindLater(edges)) return false;
  return !around.has_outlets() || (around.FindEarlier() && around.DoAllInletsReachAllOutlets());
}

}  // namespace tensord
