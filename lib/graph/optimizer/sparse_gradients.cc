#include "tensord/lib/graph/optimizer/sparse_gradients.h"

#include <array>
#include <optional>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"

namespace tensord {
namespace {

// Whether all that the members need is at `source` already, so that the move adds no round trip.
bool CanMove(const Graph& graph, const DuplicateSum& match, DeviceId source) {
  const std::array<NodeId, 4> members = match.members();
  const auto is_at_source = [&](NodeId id) {
    return graph[id].device == source || absl::c_linear_search(members, id);
  };
  const auto is_at_hand = [&](Output input) {
    const Node& producer = graph[input.node];
    if (producer.kind == OpKind::kConst) return absl::c_all_of(producer.controls, is_at_source);
    return producer.kind == OpKind::kArg || is_at_source(input.node);
  };
  return absl::c_all_of(members, [&](NodeId id) {
    return !graph[id].is_kept && absl::c_all_of(graph[id].inputs, is_at_hand) &&
           absl::c_all_of(graph[id].controls, is_at_source);
  });
}

// The indices are known early. Sent then, they would delay what the step is waiting for.
void SendIndicesWithSum(Graph& graph, NodeId reader, const DuplicateSum& match, NameSource& names) {
  const Output indices = {match.unique, 0};
  for (size_t i = 0; i < graph[reader].inputs.size(); ++i) {
    if (graph[reader].inputs[i] != indices) continue;
    const NodeId held = NodeBuilder(names.Next(graph[match.unique].name()), "Identity")
                            .Type("T", graph.type(indices).dtype)
                            .Input(indices)
                            .After({match.sum})
                            .On(graph[match.sum].device)
                            .AddTo(graph);
    graph[reader].inputs[i] = {held, 0};
  }
}

}  // namespace

std::optional<DuplicateSum> MatchDuplicateSum(const Graph& graph, NodeId sum) {
  if (graph[sum].op() != "UnsortedSegmentSum") return std::nullopt;
  const auto [unique, output] = graph[sum].inputs[1];
  const NodeId count = graph[sum].inputs[2].node;
  if (graph[unique].op() != "Unique" || output != 1 || graph[count].op() != "StridedSlice") {
    return std::nullopt;
  }
  const NodeId shape = graph[count].inputs[0].node;
  if (graph[shape].op() != "Shape" || graph[shape].inputs[0] != Output{unique, 0}) {
    return std::nullopt;
  }
  return DuplicateSum{unique, shape, count, sum};
}

void SumSparseGradientsAtSource(Graph& graph, const DeviceSet& devices, NameSource& names) {
  absl::flat_hash_map<NodeId, DuplicateSum> moved;  // By the sum.
  for (NodeId id = 0; id < graph.size(); ++id) {
    const std::optional<DuplicateSum> match = MatchDuplicateSum(graph, id);
    if (!match) continue;
    const DeviceId source = graph[graph[id].inputs[0].node].device;
    if (devices.task(source) == devices.task(graph[id].device)) continue;
    // Only a CPU is sure to have the kernels.
    if (devices.name(source).type != "CPU" || !CanMove(graph, *match, source)) continue;
    for (const NodeId member : match->members()) graph[member].device = source;
    moved.emplace(id, *match);
  }
  for (NodeId id = 0, size = graph.size(); id < size && !moved.empty(); ++id) {
    for (const Output input : Outputs(graph[id].inputs)) {
      const auto found = moved.find(input.node);
      if (found != moved.end()) SendIndicesWithSum(graph, id, found->second, names);
    }
  }
}

}  // namespace tensord
