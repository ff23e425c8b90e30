#include "tensord/lib/graph/optimizer/safe_lookups.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "absl/algorithm/container.h"
#include "tensord/lib/graph/optimizer/edge_index.h"
#include "tensord/lib/graph/optimizer/rewiring.h"

namespace tensord {
namespace {

bool FillsEmptyRows(const Node& node) { return node.op() == "SparseFillEmptyRows"; }

class Shortener {
 public:
  Shortener(Graph& graph, NameSource& names) : graph_(graph), edges_(graph), names_(names) {}

  void Visit(NodeId id) {
    const Node& node = graph_[id];
    const auto is_ref = [&](Output input) { return graph_.type(input).is_ref; };
    if (absl::c_any_of(node.inputs, is_ref)) return;
    if (node.op() == "SparseReshape") return BypassFlattening(id);
    if (node.op() == "GatherV2") return KeepRows(id);
    if (node.op() == "Select") return ClearEmptyRows(id);
    if (node.op() == "Reshape") return RestoreShape(id);
  }

 private:
  // As MadeBy, for a node that may be left out because it waits for nothing.
  const Node* Match(Output output, std::string_view op) const {
    const Node* const node = MadeBy(graph_, output, op);
    return node != nullptr && node->controls.empty() ? node : nullptr;
  }

  // The tensor of which `slice` is Slice(tensor, [begin], [size]).
  std::optional<Output> MatchSlice(Output slice, int64_t begin, int64_t size) const {
    const Node* const node = Match(slice, "Slice");
    if (node == nullptr || !IsConstant(graph_, node->inputs[1], {begin}) ||
        !IsConstant(graph_, node->inputs[2], {size})) {
      return std::nullopt;
    }
    return node->inputs[0];
  }

  void Replace(NodeId id, std::string_view op, Output rows, Output operand) {
    NodeBuilder(names_.Next(op), op)
        .Type("T", graph_.type(rows).dtype)
        .Input(rows)
        .Input(operand)
        .After(graph_[id].controls)
        .On(graph_[id].device)
        .AddTo(graph_);
    ReplaceWithLast(graph_, id);
  }

  // SparseReshape(indices, shape, [Prod(shape[:1]), shape[1]]), which is made only for a matrix.
  void BypassFlattening(NodeId id) {
    const Node& node = graph_[id];
    const Node* const pack = Match(node.inputs[2], "Pack");
    if (pack == nullptr || pack->inputs.size() != 2 || !node.controls.empty()) return;
    const Node* const rows = Match(pack->inputs[0], "Prod");
    const Node* const columns = Match(pack->inputs[1], "GatherV2");
    if (rows == nullptr || columns == nullptr ||
        MatchSlice(rows->inputs[0], 0, 1) != node.inputs[1] ||
        columns->inputs[0] != node.inputs[1] || !IsConstant(graph_, columns->inputs[1], {1})) {
      return;
    }
    for (const int i : {0, 1}) {
      for (const NodeId reader : edges_.ReadersOf({id, i})) {
        absl::c_replace(graph_[reader].inputs, Output{id, i}, Output(node.inputs[i]));
      }
    }
  }

  // GatherV2(rows, Reshape(Where(mask), [-1]), 0), from sparse.retain.
  void KeepRows(NodeId id) {
    const Node& node = graph_[id];
    const Node* const list = Match(node.inputs[1], "Reshape");
    const Node* const where = list != nullptr ? Match(list->inputs[0], "Where") : nullptr;
    if (where == nullptr || !IsRowGather(graph_, node) ||
        !IsConstant(graph_, list->inputs[1], {-1}) ||
        graph_.type(where->inputs[0]).dtype != DataType::kBool) {
      return;
    }
    Replace(id, "_KeepRows", node.inputs[0], where->inputs[0]);
  }

  // The vector of which `mask` is Tile(Reshape(is_empty, [-1, 1]), [1, width]).
  std::optional<Output> MatchEmptyRows(Output mask) const {
    const Node* const tile = Match(mask, "Tile");
    const Node* const column = tile != nullptr ? Match(tile->inputs[0], "Reshape") : nullptr;
    const Node* const times = tile != nullptr ? Match(tile->inputs[1], "Pack") : nullptr;
    if (column == nullptr || times == nullptr || times->inputs.size() != 2 ||
        !IsConstant(graph_, column->inputs[1], {-1, 1}) ||
        !IsConstant(graph_, times->inputs[0], {1})) {
      return std::nullopt;
    }
    const Output is_empty = column->inputs[0];
    return FillsEmptyRows(graph_[is_empty.node]) && is_empty.index == 2 ? std::optional(is_empty)
                                                                        : std::nullopt;
  }

  // Select(mask, zeros, rows), which is also its own gradient.
  void ClearEmptyRows(NodeId id) {
    const Node& node = graph_[id];
    const std::optional<Output> is_empty = MatchEmptyRows(node.inputs[0]);
    if (!is_empty || graph_.type({id, 0}).dtype != DataType::kFloat) return;
    if (Match(node.inputs[1], "ZerosLike") != nullptr) {
      return Replace(id, "_ClearRows", node.inputs[2], *is_empty);
    }
    // The gradient of the zeros, for which only an optimizer's gate waits.
    if (Match(node.inputs[2], "ZerosLike") == nullptr || !edges_.ReadersOf({id, 0}).empty() ||
        !node.controls.empty() || graph_[node.inputs[1].node].kind == OpKind::kSwitch) {
      return;
    }
    for (const NodeId waiter : edges_.waiters(id)) {
      absl::c_replace(graph_[waiter].controls, id, NodeId{node.inputs[1].node});
    }
  }

  // Reshape(rows, Concat(Cast(dense_shape)[:1], Shape(rows)[1:]))
  void RestoreShape(NodeId id) {
    const Output rows = graph_[id].inputs[0];
    const Node* const concat = Match(graph_[id].inputs[1], "ConcatV2");
    if (concat == nullptr || concat->inputs.size() != 3) return;
    const std::optional<Output> front = MatchSlice(concat->inputs[0], 0, 1);
    const std::optional<Output> back = MatchSlice(concat->inputs[1], 1, -1);
    const Node* const cast = front ? Match(*front, "Cast") : nullptr;
    const Node* const shape = back ? Match(*back, "Shape") : nullptr;
    if (cast == nullptr || shape == nullptr || shape->inputs[0] != rows ||
        graph_.type(cast->inputs[0]).dtype != DataType::kInt64) {
      return;
    }
    Replace(id, "_CheckRowCount", rows, cast->inputs[0]);
  }

  Graph& graph_;
  const EdgeIndex edges_;
  NameSource& names_;
};

}  // namespace

void ShortenSafeLookups(Graph& graph, const DeviceSet& devices, NameSource& names) {
  // A registry need not have the built-in kernels.
  if (absl::c_none_of(graph.nodes(), FillsEmptyRows) || !graph.ops().FindSignature("_KeepRows")) {
    return;
  }
  Shortener shortener(graph, names);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (devices.task(graph[id].device) == devices.task(0)) shortener.Visit(id);
  }
  graph.RemoveUnused();
}

}  // namespace tensord
