#include "tensord/lib/graph/optimizer/rewiring.h"

#include <utility>

#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/graph/ir/node_origin.h"
#include "tensord/lib/graph/optimizer/constant_folding.h"

namespace tensord {

const Node* MadeBy(const Graph& graph, Output output, std::string_view op) {
  const Node& node = graph[output.node];
  return output.index == 0 && node.op() == op ? &node : nullptr;
}

std::optional<std::vector<int64_t>> ConstantIntegers(const Graph& graph, Output output) {
  const Node& node = graph[output.node];
  if (!IsSmallConstant(node, Shape::kMaxRank * sizeof(int64_t))) return std::nullopt;
  const absl::StatusOr<Tensor> value = DecodeTensor(node.attr("value").tensor());
  if (!value.ok()) return std::nullopt;
  std::optional<std::vector<int64_t>> integers;
  VisitType(kIndexTypes, value->dtype(), [&](auto tag) {
    const auto elements = value->span<TypeOf<decltype(tag)>>();
    integers.emplace(elements.begin(), elements.end());
  }).IgnoreError();
  return integers;
}

bool IsConstant(const Graph& graph, Output output, absl::Span<const int64_t> values) {
  const std::optional<std::vector<int64_t>> integers = ConstantIntegers(graph, output);
  return integers && absl::MakeConstSpan(*integers) == values;
}

bool IsRowGather(const Graph& graph, const Node& node) {
  const bool is_along_rows = node.op() == "ResourceGather" || node.op() == "Gather" ||
                             (node.op() == "GatherV2" && IsConstant(graph, node.inputs[2], {0}));
  if (!is_along_rows || node.attr("batch_dims").i() != 0) return false;
  const EdgeType ids = graph.type(node.inputs[1]);
  return TypeSet(kIndexTypes).contains(ids.dtype) && !ids.is_ref;
}

PartialShape DeclaredShape(const Graph& graph, Output table) {
  const Node* node = &graph[table.node];
  while (node->kind == OpKind::kIdentity || node->kind == OpKind::kEnter ||
         node->kind == OpKind::kSwitch) {
    node = &graph[node->inputs[0].node];
  }
  if (node->op() != "VarHandleOp" && node->op() != "VariableV2") return std::nullopt;
  return DecodePartialShape(node->attr("shape").shape()).value_or(std::nullopt);
}

void ReplaceWithLast(Graph& graph, NodeId id) {
  const NodeId last = graph.size() - 1;
  tensorflow::NodeDef& def = graph[last].MutableDef();
  def.set_name(graph[id].name());
  InheritOrigin(def, *graph[id].def);
  graph[last].is_kept = graph[id].is_kept;
  std::swap(graph[id], graph[last]);
  graph.Truncate(last);
}

}  // namespace tensord
