#include "tensord/lib/graph/optimizer/collective_order.h"

#include <queue>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "tensord/lib/graph/ir/node_origin.h"
#include "tensord/platform/hash.h"

namespace tensord {
namespace {

constexpr uint64_t kGraphKeySeed = 0x8774aa605c729c72;

bool IsReduction(const Node& node) { return node.op() == "CollectiveReduce"; }

// The reductions that run exactly once, in an order that their dependencies allow.
absl::StatusOr<std::vector<NodeId>> SortReductions(const Graph& graph) {
  ASSIGN_OR_RETURN(const std::vector<NodeId> order, graph.TopologicalOrder());
  std::vector<NodeIds> readers(graph.size());
  std::vector<int> waiting_for(graph.size());
  std::vector<bool> is_conditional(graph.size());
  for (const NodeId id : order) {
    const Node& node = graph[id];
    is_conditional[id] = node.kind == OpKind::kSwitch || node.kind == OpKind::kEnter;
    const auto link = [&](NodeId source) {
      readers[source].push_back(id);
      ++waiting_for[id];
      if (is_conditional[source]) is_conditional[id] = true;
    };
    for (const Output input : node.inputs) {
      if (!graph.IsBackEdge(input, node)) link(input.node);
    }
    for (const NodeId control : node.controls) link(control);
  }

  // Other nodes go first, so that each choice is among all the reductions that could run.
  std::priority_queue<std::pair<int64_t, NodeId>> ready;
  const auto release = [&](NodeId id) {
    ready.emplace(IsReduction(graph[id]) ? graph[id].attr("instance_key").i() : INT64_MAX, id);
  };
  for (const NodeId id : order) {
    if (waiting_for[id] == 0) release(id);
  }
  std::vector<NodeId> reductions;
  while (!ready.empty()) {
    const NodeId id = ready.top().second;
    ready.pop();
    if (IsReduction(graph[id]) && !is_conditional[id]) reductions.push_back(id);
    for (const NodeId reader : readers[id]) {
      if (--waiting_for[reader] == 0) release(reader);
    }
  }
  return reductions;
}

}  // namespace

int64_t CollectiveGraphKey(const Graph& graph) {
  std::set<int32_t> instance_keys;
  bool has_collectives = false;
  const auto visit = [&](const tensorflow::NodeDef& node) {
    if (!absl::StartsWith(node.op(), "Collective")) return;
    if (const auto key = node.attr().find("instance_key"); key != node.attr().end()) {
      instance_keys.insert(static_cast<int32_t>(key->second.i()));
      has_collectives = true;
    } else if (absl::EndsWith(node.op(), "V2")) {  // Its key is an input.
      has_collectives = true;
    }
  };
  std::vector<std::string_view> callees;
  for (const Node& node : graph.nodes()) {
    visit(*node.def);
    AppendCallees(*node.def, callees);
  }
  const tensorflow::FunctionDefLibrary called = graph.library().Reachable(callees);
  for (const tensorflow::FunctionDef& function : called.function()) {
    for (const tensorflow::NodeDef& node : function.node_def()) visit(node);
  }
  uint64_t hash = kGraphKeySeed;
  for (const int32_t key : instance_keys) hash = Hash64Combine(key, hash);
  return has_collectives ? static_cast<int64_t>(hash) : 0;
}

absl::Status OrderCollectives(Graph& graph, CollectiveOrder order, NameSource& names) {
  ASSIGN_OR_RETURN(const std::vector<NodeId> reductions, SortReductions(graph));
  absl::flat_hash_map<DeviceId, NodeId> last_on_device;
  for (const NodeId id : reductions) {
    const auto [last, is_first] = last_on_device.try_emplace(graph[id].device, id);
    if (is_first) continue;
    const NodeId previous = std::exchange(last->second, id);
    if (order == CollectiveOrder::kControlEdges) {
      graph[id].controls.push_back(previous);
      continue;
    }
    // Workers cache the kernel by name, and another step may order it otherwise.
    tensorflow::NodeDef& def = graph[id].MutableDef();
    Rename(def, names.Next(def.name()));
    (*def.mutable_attr())["wait_for"].mutable_list()->add_i(
        graph[previous].attr("instance_key").i());
  }
  return absl::OkStatus();
}

}  // namespace tensord
