#include "tensord/lib/graph/optimizer/lookup_patterns.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "tensord/lib/graph/optimizer/sharded_ids.h"

namespace tensord {
namespace {

// For SparseSegmentSum and its kin, whose names end with `suffix`. Empty for any other op.
std::string_view CombinerOf(const Node& node, std::string_view suffix) {
  constexpr std::pair<std::string_view, std::string_view> kCombiners[] = {
      {"SparseSegmentSum", "sum"}, {"SparseSegmentMean", "mean"}, {"SparseSegmentSqrtN", "sqrtn"}};
  const std::string_view op = node.op();
  for (const auto& [prefix, combiner] : kCombiners) {
    if (op.substr(0, prefix.size()) == prefix && op.substr(prefix.size()) == suffix) {
      return combiner;
    }
  }
  return "";
}

// For a shape that is ConcatV2(length, row_shape).
const Node* MatchRowsShape(const Graph& graph, Output shape) {
  const Node* const concat = MadeBy(graph, shape, "ConcatV2");
  return concat != nullptr && concat->inputs.size() == 3 ? concat : nullptr;
}

std::optional<int64_t> WidthOf(const PartialShape& row_shape) {
  if (!row_shape || row_shape->num_elements() < 0) return std::nullopt;
  return row_shape->num_elements();
}

std::optional<int64_t> WidthOf(const Graph& graph, Output row_shape) {
  const std::optional<std::vector<int64_t>> dims = ConstantIntegers(graph, row_shape);
  return dims ? WidthOf(Shape(*dims)) : std::nullopt;
}

// Whether the tensor has the shape [n, 1, ...], and so multiplies each row by one number.
bool IsColumn(const Graph& graph, Output tensor) {
  const auto are_ones = [](absl::Span<const int64_t> dims) {
    return !dims.empty() && absl::c_all_of(dims, [](int64_t dim) { return dim == 1; });
  };
  std::vector<int64_t> dims;
  if (const Node* const constant = MadeBy(graph, tensor, "Const")) {
    for (const auto& dim : constant->attr("value").tensor().tensor_shape().dim()) {
      dims.push_back(dim.size());
    }
  } else if (const Node* const reshape = MadeBy(graph, tensor, "Reshape")) {
    if (const Node* const shape = MatchRowsShape(graph, reshape->inputs[1])) {
      return are_ones(ConstantIntegers(graph, shape->inputs[1]).value_or(dims));
    }
    dims = ConstantIntegers(graph, reshape->inputs[1]).value_or(dims);
  }
  return !dims.empty() && are_ones(absl::MakeSpan(dims).subspan(1));
}

// Finds the gathers behind Reshape(ParallelDynamicStitch(places..., gathers...)).
bool MatchShards(const Graph& graph, Output rows, PooledLookup& lookup) {
  const Output distinct = {lookup.unique, 0};
  const Node* const reshape = MadeBy(graph, rows, "Reshape");
  const Node* const shape = reshape ? MatchRowsShape(graph, reshape->inputs[1]) : nullptr;
  const Node* const length = shape ? MadeBy(graph, shape->inputs[0], "Shape") : nullptr;
  if (length == nullptr || length->inputs[0] != distinct) return false;
  const Node* const stitch = MadeBy(graph, reshape->inputs[0], "ParallelDynamicStitch");
  if (stitch == nullptr) return false;
  const int count = static_cast<int>(stitch->inputs.size()) / 2;
  const Node* const places = MadeBy(graph, stitch->inputs[0], "DynamicPartition");
  const Node* const range = places ? MadeBy(graph, places->inputs[0], "Range") : nullptr;
  const Node* const size = range ? MadeBy(graph, range->inputs[1], "Size") : nullptr;
  if (size == nullptr || Unflattened(graph, size->inputs[0]) != distinct ||
      !IsConstant(graph, range->inputs[0], {0}) || !IsConstant(graph, range->inputs[2], {1}) ||
      places->types.outputs.size() != count) {
    return false;
  }
  lookup.places = stitch->inputs[0].node;
  for (int shard = 0; shard < count; ++shard) {
    const NodeId gather = stitch->inputs[count + shard].node;
    if (stitch->inputs[shard] != Output{*lookup.places, shard} ||
        !IsRowGather(graph, graph[gather])) {
      return false;
    }
    const Output ids = graph[gather].inputs[1];
    const Node& partition = graph[ids.node];
    if (partition.op() != "DynamicPartition" || partition.inputs[1] != places->inputs[1] ||
        ids.index != shard) {
      return false;
    }
    lookup.gathers.push_back(gather);
  }
  lookup.distinct_rows.push_back(rows.node);
  lookup.distinct_rows.push_back(reshape->inputs[0].node);
  lookup.row_width = WidthOf(graph, shape->inputs[1]);
  return true;
}

bool MatchRows(const Graph& graph, Output rows, Output positions, PooledLookup& lookup) {
  lookup.unique = positions.node;
  if (graph[lookup.unique].op() != "Unique" || positions.index != 1 ||
      graph.type(positions).dtype != DataType::kInt32 || !AreDistinct(graph, {lookup.unique, 0})) {
    return false;
  }
  for (; graph[rows.node].kind == OpKind::kIdentity; rows = graph[rows.node].inputs[0]) {
    lookup.distinct_rows.push_back(rows.node);
  }
  const Node& gather = graph[rows.node];
  if (!IsRowGather(graph, gather)) return MatchShards(graph, rows, lookup);
  lookup.gathers = {rows.node};
  const PartialShape shape = DeclaredShape(graph, gather.inputs[0]);
  if (shape && shape->rank() > 0) lookup.row_width = WidthOf(shape->Sub(1, shape->rank()));
  return gather.inputs[1] == Output{lookup.unique, 0};
}

// Follows a lookup's gradient from the result's to the shards'. The reshapes on the way are taken
// to leave the rows as they are only in the forms that the gradients of gathers and stitches have.
class GradientMatcher {
 public:
  GradientMatcher(const Graph& graph, const EdgeIndex& edges, const PooledLookup& lookup)
      : graph_(graph), edges_(edges), lookup_(lookup) {}

  // `sum` may be the node that gives a row for each distinct id.
  std::optional<LookupGradient> From(NodeId sum) && {
    members_.insert(sum);
    if (!MatchSum(graph_[sum])) return std::nullopt;
    if (!lookup_.places) {
      if (!MatchShard(sum, 0)) return std::nullopt;
    } else if (!MatchShards(sum)) {
      return std::nullopt;
    }
    for (const NodeId member : members_) {
      if (graph_[member].device != graph_[lookup_.result].device) return std::nullopt;
    }
    CollectControls();
    return std::move(gradient_);
  }

 private:
  // Shape(x), where x has a row for each of this lookup's distinct ids.
  bool IsShapeOfRows(Output shape) const {
    if (const Node* const cast = MadeBy(graph_, shape, "Cast")) shape = cast->inputs[0];
    const Node* const node = MadeBy(graph_, shape, "Shape");
    if (node == nullptr) return false;
    const NodeId rows = node->inputs[0].node;
    return absl::c_linear_search(lookup_.distinct_rows, rows) ||
           (!lookup_.places && rows == lookup_.gathers[0]);
  }

  bool IsNumberOfRows(Output count) const {
    const Node* const slice = MadeBy(graph_, count, "StridedSlice");
    return slice != nullptr && IsShapeOfRows(slice->inputs[0]) &&
           IsConstant(graph_, slice->inputs[1], {0}) && slice->attr("shrink_axis_mask").i() == 1;
  }

  bool IsPositions(Output indices) const {
    const Node* const reshape = MadeBy(graph_, indices, "Reshape");
    return (reshape != nullptr ? reshape->inputs[0] : indices) == lookup_.positions();
  }

  // Passes what a product's gradient does for a broadcast, which leaves these rows as they are.
  Output SkipViews(Output rows) {
    for (;; rows = graph_[rows.node].inputs[0]) {
      const Node& node = graph_[rows.node];
      const bool is_view =
          node.kind == OpKind::kIdentity || node.op() == "Reshape" ||
          (node.op() == "Sum" && MadeBy(graph_, node.inputs[1], "BroadcastGradientArgs"));
      if (!is_view) return rows;
      members_.insert(rows.node);
    }
  }

  bool MatchSum(const Node& sum) {
    if (!lookup_.weights && CombinerOf(sum, "Grad") == lookup_.combiner) {
      gradient_.of_result = sum.inputs[0];
      return sum.inputs[1] == lookup_.positions() && sum.inputs[2] == lookup_.segment_ids &&
             IsNumberOfRows(sum.inputs[3]);
    }
    // Older versions write the gradient of a sum without weights in this way too.
    if (sum.op() != "UnsortedSegmentSum" || lookup_.combiner != "sum" ||
        !IsPositions(sum.inputs[1]) || !IsNumberOfRows(sum.inputs[2])) {
      return false;
    }
    Output rows = sum.inputs[0];
    if (lookup_.weights) {
      rows = SkipViews(rows);
      const Node* const product = MadeBy(graph_, rows, "Mul");
      if (product == nullptr || product->inputs[1] != *lookup_.weights) return false;
      members_.insert(rows.node);
      rows = product->inputs[0];
    }
    const Node& gather = graph_[rows.node];
    if (!IsRowGather(graph_, gather) || gather.op() == "ResourceGather") return false;
    members_.insert(rows.node);
    gradient_.of_result = gather.inputs[0];
    return gather.inputs[1] == lookup_.segment_ids;
  }

  // The one node that reads `id`, if that is an Identity or a Reshape on the same device.
  const Node* SoleView(NodeId id, NodeId& view) const {
    const NodeIds readers = edges_.ReadersOf({id, 0});
    if (readers.size() != 1) return nullptr;
    view = readers[0];
    const Node& node = graph_[view];
    const bool is_view = node.kind == OpKind::kIdentity || node.op() == "Reshape";
    return is_view && node.device == graph_[id].device ? &node : nullptr;
  }

  bool MatchShards(NodeId rows) {
    NodeId next = 0;
    for (const Node* view = nullptr; (view = SoleView(rows, next)) != nullptr; rows = next) {
      members_.insert(next);
      if (view->kind == OpKind::kIdentity || IsShapeOfRows(view->inputs[1])) continue;
      const std::optional<std::vector<int64_t>> dims = ConstantIntegers(graph_, view->inputs[1]);
      if (!dims || dims->empty() || dims->front() != -1 || !lookup_.row_width ||
          WidthOf(Shape(absl::MakeConstSpan(*dims).subspan(1))) != lookup_.row_width) {
        return false;
      }
    }
    std::vector<std::optional<NodeId>> shares(lookup_.gathers.size());
    for (const NodeId reader : edges_.ReadersOf({rows, 0})) {
      const Node& node = graph_[reader];
      if (!IsRowGather(graph_, node) || node.inputs[1].node != *lookup_.places) return false;
      shares[node.inputs[1].index] = reader;
    }
    for (size_t shard = 0; shard < shares.size(); ++shard) {
      if (!shares[shard] || !MatchShard(*shares[shard], shard)) return false;
    }
    return true;
  }

  bool MatchShard(NodeId rows, size_t shard) {
    members_.insert(rows);
    const Node& gather = graph_[lookup_.gathers[shard]];
    NodeId next = 0;
    for (const Node* view = nullptr; (view = SoleView(rows, next)) != nullptr; rows = next) {
      members_.insert(next);
      if (view->kind == OpKind::kIdentity) continue;
      const Node* const shape = MatchRowsShape(graph_, view->inputs[1]);
      if (shape == nullptr || !IsLengthOf(graph_, shape->inputs[0], gather.inputs[1])) return false;
      gradient_.row_width = WidthOf(graph_, shape->inputs[1]);
    }
    gradient_.of_shards.push_back(rows);
    const NodeIds readers = edges_.ReadersOf({rows, 0});
    return !readers.empty() && absl::c_all_of(readers, [&](NodeId reader) {
      return graph_[reader].device == gather.device;
    });
  }

  // Whether the node only computes, from a member, what may be the gradient of the weights.
  bool IsSideBranch(NodeId id) const {
    constexpr int kMaxLength = 4;
    for (int length = 0; length < kMaxLength; ++length) {
      const Node& node = graph_[id];
      if (!node.controls.empty()) return false;
      if (node.op() == "Mul") return members_.contains(node.inputs[1].node);
      if (node.op() != "Reshape" && node.op() != "Sum") return false;
      id = node.inputs[0].node;
    }
    return false;
  }

  // An optimizer's gates make the members wait for each other, and for side branches. Those waits
  // would keep alive what the rewrite replaces.
  void CollectControls() {
    std::vector<NodeId> pending(members_.begin(), members_.end());
    absl::flat_hash_set<NodeId> seen = members_;
    while (!pending.empty()) {
      const NodeId id = pending.back();
      pending.pop_back();
      for (const NodeId control : graph_[id].controls) {
        if (!seen.insert(control).second || IsSideBranch(control)) continue;
        const Node& node = graph_[control];
        const auto is_member = [&](NodeId other) { return members_.contains(other); };
        if (node.kind == OpKind::kNoOp && absl::c_any_of(node.controls, is_member)) {
          pending.push_back(control);
        } else {
          gradient_.controls.push_back(control);
        }
      }
    }
    absl::c_sort(gradient_.controls);
  }

  const Graph& graph_;
  const EdgeIndex& edges_;
  const PooledLookup& lookup_;
  absl::flat_hash_set<NodeId> members_;
  LookupGradient gradient_;
};

}  // namespace

std::optional<PooledLookup> MatchPooledLookup(const Graph& graph, NodeId result) {
  const Node& node = graph[result];
  PooledLookup lookup;
  lookup.result = result;
  lookup.combiner = CombinerOf(node, "");
  const Node* picker = &node;  // It takes the rows and the positions.
  if (!lookup.combiner.empty()) {
    lookup.segment_ids = node.inputs[2];
  } else {
    if (node.op() != "SegmentSum") return std::nullopt;
    const Node* const product = MadeBy(graph, node.inputs[0], "Mul");
    if (product == nullptr || !IsColumn(graph, product->inputs[1])) return std::nullopt;
    picker = &graph[product->inputs[0].node];
    if (!IsRowGather(graph, *picker) || picker->op() == "ResourceGather") return std::nullopt;
    lookup.combiner = "sum";
    lookup.segment_ids = node.inputs[1];
    lookup.weights = product->inputs[1];
    lookup.entry_rows = {node.inputs[0].node, product->inputs[0].node};
  }
  const auto is_here = [&](NodeId id) { return graph[id].device == node.device; };
  const bool matches = graph.type({result, 0}).dtype == DataType::kFloat &&
                       MatchRows(graph, picker->inputs[0], picker->inputs[1], lookup) &&
                       is_here(lookup.unique) && absl::c_all_of(lookup.distinct_rows, is_here) &&
                       absl::c_all_of(lookup.entry_rows, is_here);
  return matches ? std::optional(std::move(lookup)) : std::nullopt;
}

std::optional<LookupGradient> MatchGradient(const Graph& graph, const EdgeIndex& edges,
                                            const PooledLookup& lookup) {
  NodeIds candidates = edges.ReadersOf(lookup.positions());
  for (const NodeId reader : NodeIds(candidates)) {
    if (graph[reader].op() != "Reshape") continue;
    const NodeIds more = edges.ReadersOf({reader, 0});
    candidates.insert(candidates.end(), more.begin(), more.end());
  }
  for (const NodeId sum : candidates) {
    if (auto gradient = GradientMatcher(graph, edges, lookup).From(sum)) return gradient;
  }
  return std::nullopt;
}

}  // namespace tensord
