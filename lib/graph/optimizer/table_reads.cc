#include "tensord/lib/graph/optimizer/table_reads.h"

#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/graph/ir/node_origin.h"
#include "tensord/lib/graph/optimizer/control_pruning.h"
#include "tensord/lib/graph/optimizer/edge_index.h"
#include "tensord/lib/graph/optimizer/rewiring.h"
#include "tensord/lib/graph/optimizer/table_nodes.h"

namespace tensord {
namespace {

// A table this small costs less to send than a round trip with the indices does.
constexpr int64_t kMaxSentElements = 1 << 14;

// gather = Gather(f(read), indices)
struct Lookup {
  NodeId read;
  NodeId gather = 0;
  NodeIds conditions = {};  // What else the nodes after the read wait for, as in a branch.
};

// A control edge from a Switch would not tell which way the handle went.
bool IsReplaceableRead(const Graph& graph, const Node& node) {
  return node.op() == "ReadVariableOp" && !node.is_kept &&
         graph[node.inputs[0].node].kind != OpKind::kSwitch;
}

bool IsKnownToBeSmall(const Node& handle) {
  if (handle.op() != "VarHandleOp") return false;
  const absl::StatusOr<Shape> shape = DecodeShape(handle.attr("shape").shape());
  return shape.ok() && !handle.attr("shape").shape().unknown_rank() &&
         shape->num_elements() <= kMaxSentElements;
}

// Whether it makes each row from that row of its input `slot` alone.
bool MapsRows(const Graph& graph, const Node& node, int slot) {
  if (node.op() == "Cast") return true;
  return IsElementwise(node) &&
         (node.inputs.size() == 1 || ScalarConstant(graph[node.inputs[1 - slot].node]));
}

std::optional<Lookup> MatchLookup(const Graph& graph, const EdgeIndex& edges,
                                  const DeviceSet& devices, NodeId read) {
  const Node& source = graph[read];
  if (!IsPlain(source.types.outputs[0].dtype) || devices.name(source.device).type != "CPU" ||
      IsKnownToBeSmall(graph[source.inputs[0].node])) {
    return std::nullopt;
  }
  Lookup lookup{read};
  bool computes = false;
  for (NodeId last = read; const std::optional<EdgeIndex::Reader> reader = edges.SoleReader(last);
       last = reader->node) {
    const Node& node = graph[reader->node];
    if (node.is_kept) break;
    lookup.gather = reader->node;
    absl::c_copy(node.controls, std::back_inserter(lookup.conditions));
    for (const Output input : node.inputs) {
      if (graph[input.node].kind != OpKind::kConst) continue;
      absl::c_copy(graph[input.node].controls, std::back_inserter(lookup.conditions));
    }
    if (reader->slot == 0 && IsRowGather(graph, node)) {
      const bool crosses = devices.task(node.device) != devices.task(source.device);
      return crosses || computes ? std::optional(lookup) : std::nullopt;
    }
    if (!MapsRows(graph, node, reader->slot) || !edges.waiters(reader->node).empty()) break;
    computes |= node.kind != OpKind::kIdentity;
  }
  return std::nullopt;
}

// False if some gather depends on an update that waits for a read.
bool CanReadsBeDelayed(Graph& graph, const std::vector<Lookup>& lookups) {
  for (const Lookup& lookup : lookups) {
    NodeIds& controls = graph[lookup.read].controls;
    controls.push_back(graph[lookup.gather].inputs[1].node);
    absl::c_copy(lookup.conditions, std::back_inserter(controls));
  }
  const bool has_no_cycle = graph.TopologicalOrder().ok();
  for (const Lookup& lookup : lookups) {
    NodeIds& controls = graph[lookup.read].controls;
    controls.resize(controls.size() - lookup.conditions.size() - 1);
  }
  return has_no_cycle;
}

// The read is left as a NoOp that takes its place in the order of the variable's accesses.
void DropRead(Graph& graph, NodeId read, Outputs replacement, NodeIds also_after) {
  also_after.push_back(graph[read].inputs[0].node);
  also_after.insert(also_after.end(), graph[read].controls.begin(), graph[read].controls.end());
  graph.Replace(read, std::move(replacement), std::move(also_after));
}

void GatherAtVariable(Graph& graph, const Lookup& lookup, NameSource& names) {
  const Node read = graph[lookup.read];
  const Node gather = graph[lookup.gather];
  const NodeId rows = NodeBuilder(names.Next(gather.name()), "ResourceGather")
                          .Type("dtype", read.types.outputs[0].dtype)
                          .Type("Tindices", gather.types.inputs[1].dtype)
                          .Bool("_replaces_read", true)
                          .Input(read.inputs[0])
                          .Input(gather.inputs[1])
                          .After(read.controls)
                          .After(lookup.conditions)
                          .On(read.device)
                          .AddTo(graph);
  InheritOrigin(graph[rows].MutableDef(), *gather.def);
  // In a branch that is not taken the indices are dead, which must not spread to the updates.
  const NodeId done = NodeBuilder(names.Next(read.name()), "ControlTrigger")
                          .After({rows})
                          .On(read.device)
                          .AddTo(graph);
  DropRead(graph, lookup.read, {{rows, 0}}, {done});
  const Output result = gather.inputs[0].node == lookup.read ? Output{rows, 0} : gather.inputs[0];
  graph.Replace(lookup.gather, {result}, {result.node});
}

}  // namespace

absl::Status GatherAtVariables(Graph& graph, const DeviceSet& devices, NameSource& names) {
  const auto is_read = [&](const Node& node) { return IsReplaceableRead(graph, node); };
  if (absl::c_none_of(graph.nodes(), is_read)) return absl::OkStatus();
  std::vector<NodeId> unused;
  std::vector<Lookup> lookups;
  const EdgeIndex edges(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!is_read(graph[id])) continue;
    if (edges.readers(id).empty()) unused.push_back(id);
    if (const auto lookup = MatchLookup(graph, edges, devices, id)) lookups.push_back(*lookup);
  }
  if (!lookups.empty() && !CanReadsBeDelayed(graph, lookups)) lookups.clear();
  if (unused.empty() && lookups.empty()) return absl::OkStatus();

  for (const NodeId read : unused) DropRead(graph, read, {}, {});
  for (const Lookup& lookup : lookups) GatherAtVariable(graph, lookup, names);
  for (NodeId id = 0; id < graph.size(); ++id) graph.ResolveInputs(id);
  return PruneControlEdges(graph, /*args_are_ready=*/true);
}

}  // namespace tensord
