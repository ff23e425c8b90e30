#include "tensord/lib/graph/optimizer/distinct_ids.h"

#include <cstdint>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "tensord/lib/graph/optimizer/edge_index.h"
#include "tensord/lib/graph/optimizer/rewiring.h"
#include "tensord/lib/graph/optimizer/sharded_ids.h"
#include "tensord/lib/graph/optimizer/sparse_gradients.h"

namespace tensord {
namespace {

bool IsUnique(const Node& node) { return node.op() == "Unique"; }

// Has the readers of `from` read `to`, once `controls` have run.
void Redirect(Graph& graph, const EdgeIndex& edges, Output from, Output to, const NodeIds& controls,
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
  for (const NodeId reader : edges.ReadersOf(from)) absl::c_replace(graph[reader].inputs, from, to);
}

// By the ids, in any shape: a Unique of them in the default device's task.
absl::flat_hash_map<Output, NodeId> FindUniques(const Graph& graph, const DeviceSet& devices) {
  absl::flat_hash_map<Output, NodeId> uniques;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (!IsUnique(node) || devices.task(node.device) != devices.task(0) ||
        graph.type({id, 1}).dtype != DataType::kInt32) {
      continue;
    }
    uniques.emplace(node.inputs[0], id);
    if (const Node* const reshape = MadeBy(graph, node.inputs[0], "Reshape")) {
      uniques.emplace(reshape->inputs[0], id);
    }
  }
  return uniques;
}

NodeId AddChoice(Graph& graph, NodeId gather, DeviceId worker, NameSource& names) {
  const Output table = graph[gather].inputs[0];
  const Output ids = graph[gather].inputs[1];
  const PartialShape shape = DeclaredShape(graph, table);
  const Node& source = graph[table.node];
  const bool has_handle = source.kind == OpKind::kArg && source.device == worker &&
                          graph.type(table).dtype == DataType::kResource;
  NodeBuilder choice(names.Next(graph[gather].name()), "_ChooseIds");
  choice.Type("T", graph.type(ids).dtype)
      .Int("num_handles", has_handle ? 1 : 0)
      .Int("num_rows", shape && shape->rank() > 0 ? (*shape)[0] : -1)
      .Input(ids);
  if (has_handle) choice.Input(table);
  return choice.On(worker).AddTo(graph);
}

void FetchChosen(Graph& graph, NodeId gather, NodeId choice, const NodeIds& readers,
                 NameSource& names) {
  graph[gather].inputs[1] = {choice, 0};
  const Output rows = {gather, 0};
  const NodeId expanded = NodeBuilder(names.Next(graph[gather].name()), "_ExpandRows")
                              .Type("T", graph.type(rows).dtype)
                              .Input(rows)
                              .Input({choice, 1})
                              .On(graph[choice].device)
                              .AddTo(graph);
  for (const NodeId reader : readers) {
    absl::c_replace(graph[reader].inputs, rows, Output{expanded, 0});
  }
}

void ReuseChoice(Graph& graph, NodeId unique, NodeId choice, NameSource& names) {
  const Output ids = graph[unique].inputs[0];
  NodeBuilder(names.Next("unique"), "_UniqueOfChosen")
      .Type("T", graph.type(ids).dtype)
      .Input(ids)
      .Input({choice, 0})
      .Input({choice, 1})
      .After(graph[unique].controls)
      .On(graph[unique].device)
      .AddTo(graph);
  ReplaceWithLast(graph, unique);
}

}  // namespace

void ReuseDistinctIds(Graph& graph, NameSource& names) {
  if (absl::c_none_of(graph.nodes(), IsUnique)) return;
  const EdgeIndex edges(graph);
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
    Redirect(graph, edges, {id, 0}, ids, NodeIds(node.controls), names);
  }
  const EdgeIndex now(graph);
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
  const EdgeIndex edges(graph);
  // Tables that have the same ids and the same declared size share a choice.
  absl::flat_hash_map<std::pair<Output, int64_t>, NodeId> choices;
  for (NodeId id = 0, size = graph.size(); id < size; ++id) {
    const Node& node = graph[id];
    if (devices.task(node.device) == devices.task(0) || !IsRowGather(graph, node)) continue;
    const Output ids = node.inputs[1];
    const auto unique = uniques.find(ids);
    if (unique == uniques.end()) continue;
    const DeviceId worker = graph[unique->second].device;
    const auto is_at_worker = [&](NodeId other) { return graph[other].device == worker; };
    const NodeIds users = edges.ReadersOf({id, 0});
    if ((!is_at_worker(ids.node) && graph[ids.node].kind != OpKind::kArg) || users.empty() ||
        !absl::c_all_of(users, is_at_worker)) {
      continue;
    }
    const PartialShape shape = DeclaredShape(graph, node.inputs[0]);
    const int64_t key = shape && shape->rank() > 0 ? (*shape)[0] : -2 - id;
    const auto [choice, is_new] = choices.try_emplace({ids, key});
    if (is_new) choice->second = AddChoice(graph, id, worker, names);
    FetchChosen(graph, id, choice->second, users, names);
    if (IsUnique(graph[unique->second])) ReuseChoice(graph, unique->second, choice->second, names);
  }
}

}  // namespace tensord
