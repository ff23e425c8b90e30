#include "tensord/lib/graph/optimizer/table_nodes.h"

#include <string_view>
#include <utility>

#include "absl/algorithm/container.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/graph/optimizer/constant_folding.h"

namespace tensord {
namespace {

constexpr int64_t kMaxTinyBytes = 256;

// Sorted.
constexpr std::string_view kElementwiseOps[] = {
    "Abs",   "Add",      "AddV2", "Div",     "DivNoNan",
    "Exp",   "Identity", "Log",   "Maximum", "Minimum",
    "Mul",   "Neg",      "Pow",   "RealDiv", "Reciprocal",
    "Rsqrt", "Sign",     "Sqrt",  "Square",  "SquaredDifference",
    "Sub",   "Tanh"};

bool IsPlainFloat(EdgeType type) {
  return !type.is_ref && (type.dtype == DataType::kFloat || type.dtype == DataType::kDouble);
}

}  // namespace

bool GivesFloats(const Node& node) {
  return !node.types.outputs.empty() && IsPlainFloat(node.types.outputs[0]);
}

bool IsElementwise(const Node& node) {
  return GivesFloats(node) && absl::c_binary_search(kElementwiseOps, node.op());
}

bool IsDensification(const Node& node) {
  return node.op() == "UnsortedSegmentSum" && GivesFloats(node) &&
         TypeSet(kIndexTypes).contains(node.types.inputs[1].dtype);
}

std::optional<Tensor> TinyConstant(const Node& node) {
  if (!IsSmallConstant(node, kMaxTinyBytes)) return std::nullopt;
  absl::StatusOr<Tensor> value = DecodeTensor(node.attr("value").tensor());
  if (!value.ok() || value->dtype() != node.types.outputs[0].dtype) return std::nullopt;
  return *std::move(value);
}

std::optional<double> ScalarConstant(const Node& node) {
  const std::optional<Tensor> value = TinyConstant(node);
  std::optional<double> number;
  if (!value || value->rank() != 0) return number;
  VisitType(kIndexTypes | kFullFloatTypes, value->dtype(), [&](auto tag) {
    number = static_cast<double>(value->scalar<TypeOf<decltype(tag)>>());
  }).IgnoreError();
  return number;
}

}  // namespace tensord
