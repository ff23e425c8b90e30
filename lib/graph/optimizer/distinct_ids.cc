#include "tensord/lib/graph/optimizer/distinct_ids.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "tensord/lib/graph/optimizer/rewiring.h"
#include "tensord/lib/graph/optimizer/sharded_ids.h"
#include "tensord/lib/graph/optimizer/sparse_gradients.h"

namespace tensord {
namespace {

bool IsUnique(const Node& node) { return node.op() == "Unique"; }

// Has the readers of `from` read `to`, once `controls` have run.
void Redirect(Graph& graph, const Readers& readers, Output from, Output to, const NodeIds& controls,
              NameSource& names) {
  if (!controls.empty()) {
    to = {NodeBuilder(names.Next(graph[from.node].name()), "Identity")
              .Type("T", graph.type(to).dtype)
              .Input(to)
              .After(controls)
              .On(graph[from.node].device)
              .AddTo(graph),
          0};
  }
  for (const NodeId reader : readers.Of(from)) absl::c_replace(graph[reader].inputs, from, to);
}

// Whether a Reshape of ids to a vector is ready as soon as they are. A constant in a loop or a
// branch waits only for that to be entered.
bool WaitsOnlyForIds(const Graph& graph, const Node& reshape) {
  const auto is_pivot = [&](NodeId id) {
    const Node& node = graph[id];
    return node.kind == OpKind::kMerge ||
           (node.kind == OpKind::kIdentity && node.controls.empty() &&
            graph[node.inputs[0].node].kind == OpKind::kSwitch);
  };
  const Node& shape = graph[reshape.inputs[1].node];
  return reshape.controls.empty() && absl::c_all_of(shape.controls, is_pivot) &&
         (shape.kind == OpKind::kConst || IsLengthOf(graph, reshape.inputs[1], reshape.inputs[0]));
}

// By the ids, in any shape: a Unique of them in the default device's task.
absl::flat_hash_map<Output, NodeId> FindUniques(const Graph& graph, const DeviceSet& devices) {
  absl::flat_hash_map<Output, NodeId> uniques;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (!IsUnique(node) || !node.controls.empty() || devices.task(node.device) != devices.task(0) ||
        graph.type({id, 1}).dtype != DataType::kInt32) {
      continue;
    }
    uniques.emplace(node.inputs[0], id);
    const Node* const reshape = MadeBy(graph, node.inputs[0], "Reshape");
    if (reshape != nullptr && reshape->device == node.device && WaitsOnlyForIds(graph, *reshape)) {
      uniques.emplace(reshape->inputs[0], id);
    }
  }
  return uniques;
}

void FetchOnce(Graph& graph, NodeId gather, NodeId unique, const NodeIds& readers,
               NameSource& names) {
  const Output table = graph[gather].inputs[0];
  const Output ids = graph[gather].inputs[1];
  const DeviceId worker = graph[unique].device;
  const PartialShape shape = DeclaredShape(graph, table);
  const bool has_handle = graph[table.node].kind == OpKind::kArg &&
                          graph[table.node].device == worker &&
                          graph.type(table).dtype == DataType::kResource;
  NodeBuilder choice(names.Next(graph[gather].name()), "_ChooseIds");
  choice.Type("T", graph.type(ids).dtype)
      .Int("num_handles", has_handle ? 1 : 0)
      .Int("num_rows", shape && shape->rank() > 0 ? (*shape)[0] : -1)
      .Input(ids)
      .Input({unique, 0})
      .Input({unique, 1});
  if (has_handle) choice.Input(table);
  const NodeId chosen = choice.On(worker).AddTo(graph);
  graph[gather].inputs[1] = {chosen, 0};
  const Output rows = {gather, 0};
  const NodeId expanded = NodeBuilder(names.Next(graph[gather].name()), "_ExpandRows")
                              .Type("T", graph.type(rows).dtype)
                              .Input(rows)
                              .Input({chosen, 1})
                              .On(worker)
                              .AddTo(graph);
  for (const NodeId reader : readers) {
    absl::c_replace(graph[reader].inputs, rows, Output{expanded, 0});
  }
}

}  // namespace

void ReuseDistinctIds(Graph& graph, NameSource& names) {
  if (absl::c_none_of(graph.nodes(), IsUnique)) return;
  const Readers readers(graph);
  const NodeId size = graph.size();
  // A gather's gradient first flattens the ids.
  absl::flat_hash_map<Output, Output> distinct;
  for (NodeId id = 0; id < size; ++id) {
    const Node& node = graph[id];
    if (node.op() != "Reshape" || !IsLengthOf(graph, node.inputs[1], node.inputs[0]) ||
        !AreDistinct(graph, node.inputs[0])) {
      continue;
    }
    const Output ids = node.inputs[0];
    Redirect(graph, readers, {id, 0}, ids, NodeIds(node.controls), names);
  }
  const Readers now(graph);
  for (NodeId id = 0; id < size; ++id) {
    const std::optional<DuplicateSum> sum = MatchDuplicateSum(graph, id);
    if (!sum || graph.type(graph[id].inputs[0]).is_ref) continue;
    const Output ids = graph[sum->unique].inputs[0];
    const Node& source = graph[ids.node];
    if (!AreDistinct(graph, source.kind == OpKind::kIdentity ? source.inputs[0] : ids)) continue;
    NodeIds controls;
    for (const NodeId member : sum->members()) {
      controls.insert(controls.end(), graph[member].controls.begin(), graph[member].controls.end());
    }
    const Output rows = graph[id].inputs[0];
    NodeBuilder(names.Next("rows"), "Identity")
        .Type("T", graph.type(rows).dtype)
        .Input(rows)
        .After(controls)
        .On(graph[id].device)
        .AddTo(graph);
    ReplaceWithLast(graph, id);
    distinct.emplace(Output{sum->unique, 0}, ids);
  }
  // Last, since another sum may share the Unique.
  for (NodeId id = 0; id < size && !distinct.empty(); ++id) {
    const auto found = distinct.find({id, 0});
    if (found == distinct.end()) continue;
    Redirect(graph, now, found->first, found->second, NodeIds(graph[id].controls), names);
  }
  graph.RemoveUnused();
}

void FetchDistinctRows(Graph& graph, const DeviceSet& devices, NameSource& names) {
  // A registry need not have the built-in kernels.
  if (graph.ops().FindSignature("_ChooseIds") == nullptr) return;
  const absl::flat_hash_map<Output, NodeId> uniques = FindUniques(graph, devices);
  if (uniques.empty()) return;
  const Readers readers(graph);
  std::optional<Graph> before;
  for (NodeId id = 0, size = graph.size(); id < size; ++id) {
    const Node& node = graph[id];
    if (devices.task(node.device) == devices.task(0) || !IsRowGather(graph, node)) continue;
    const Output ids = node.inputs[1];
    const auto unique = uniques.find(ids);
    if (unique == uniques.end() || graph.type(ids).is_ref) continue;
    const auto is_at_worker = [&](NodeId other) {
      return graph[other].device == graph[unique->second].device;
    };
    const NodeIds users = readers.Of({id, 0});
    if ((is_at_worker(ids.node) || graph[ids.node].kind == OpKind::kArg) && !users.empty() &&
        absl::c_all_of(users, is_at_worker)) {
      if (!before) before = graph;
      FetchOnce(graph, id, unique->second, users, names);
    }
  }
  // The Unique may have waited for the rows after all.
  if (before && !graph.TopologicalOrder().ok()) graph = *std::move(before);
}

}  // namespace tensord
