#include "tensord/lib/graph/optimizer/constant_folding.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_split.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/platform/scratch_scope.h"

namespace tensord {
namespace {

// A kernel allocates before its output can be measured, so it runs only under this estimate.
constexpr double kMaxElementsToTry = 1 << 22;

// What bounds the number of elements that an op makes.
enum class Growth {
  kSumOfInputs,
  kProductOfInputs,
  kSizesInFirstInput,
  kSizesInSecondInput,
  kRange,
};

// Only these are folded: many other ops are not marked stateful, yet read files or clocks.
std::optional<Growth> GrowthOf(std::string_view op) {
  static const auto* const kOps = [] {
    auto* ops = new absl::flat_hash_map<std::string_view, Growth>();
    const auto add = [&](Growth growth, std::string_view names) {
      for (const std::string_view name : absl::StrSplit(names, ' ')) ops->emplace(name, growth);
    };
    add(Growth::kSumOfInputs,
        "Abs AddN All Any BroadcastArgs BroadcastGradientArgs Cast Ceil Concat ConcatOffset "
        "ConcatV2 Cos Cumprod Cumsum Exp ExpandDims Floor InvertPermutation ListDiff Log Log1p "
        "LogicalNot Max Mean Min Neg OnesLike Pack Prod Rank Reciprocal Reshape ReverseV2 Round "
        "Rsqrt Select Shape ShapeN Sigmoid Sign Sin Size Slice Sqrt Square Squeeze StridedSlice "
        "Sum Tanh Transpose Unpack ZerosLike");
    add(Growth::kProductOfInputs,
        "Add AddV2 Div DivNoNan Equal FloorDiv FloorMod Gather GatherV2 Greater GreaterEqual Less "
        "LessEqual LogicalAnd LogicalOr MatMul Maximum Minimum Mod Mul NotEqual Pow RealDiv "
        "SelectV2 SquaredDifference Sub");
    add(Growth::kSizesInFirstInput, "DynamicStitch Fill");
    add(Growth::kSizesInSecondInput, "BroadcastTo Tile");
    add(Growth::kRange, "Range");
    return ops;
  }();
  const auto found = kOps->find(op);
  if (found == kOps->end()) return std::nullopt;
  return found->second;
}

// An empty dimension counts as one, since a reduction may remove it.
double Extent(const Tensor& tensor) {
  double extent = 1;
  for (const int64_t dim : tensor.shape().dims()) extent *= std::max<double>(dim, 1);
  return extent;
}

// Empty for a type that is not a usual one for sizes.
std::vector<double> NumbersIn(const Tensor& tensor) {
  std::vector<double> numbers;
  VisitType(kIndexTypes | kFullFloatTypes, tensor.dtype(), [&](auto tag) {
    const auto values = tensor.span<TypeOf<decltype(tag)>>();
    numbers.assign(values.begin(), values.end());
  }).IgnoreError();
  return numbers;
}

double EstimateElements(Growth growth, absl::Span<const Tensor> inputs) {
  double sum = 0;
  double product = 1;
  for (const Tensor& input : inputs) {
    sum += Extent(input);
    product *= Extent(input);
  }
  if (growth == Growth::kSumOfInputs) return sum;
  if (growth == Growth::kProductOfInputs) return product;
  if (growth == Growth::kRange) {
    const std::vector<double> start = NumbersIn(inputs[0]);
    const std::vector<double> limit = NumbersIn(inputs[1]);
    const std::vector<double> delta = NumbersIn(inputs[2]);
    if (start.empty() || limit.empty() || delta.empty() || delta[0] == 0) return INFINITY;
    return std::abs((limit[0] - start[0]) / delta[0]);
  }
  // The first half of DynamicStitch's inputs are indices, and the first of Fill's two is a shape.
  const auto sizes = growth == Growth::kSizesInFirstInput ? inputs.subspan(0, inputs.size() / 2)
                                                          : inputs.subspan(1);
  for (const Tensor& input : sizes) {
    for (const double size : NumbersIn(input)) product *= std::max(size, 1.0);
  }
  return product;
}

std::optional<std::vector<Tensor>> ConstantInputs(const Graph& graph, const Node& node,
                                                  int64_t max_bytes) {
  const auto is_constant = [&](Output input) {
    return IsPlain(graph.type(input).dtype) && IsSmallConstant(graph[input.node], max_bytes);
  };
  if (!std::all_of(node.inputs.begin(), node.inputs.end(), is_constant)) return std::nullopt;
  std::vector<Tensor> values;
  double elements = 0;
  for (const Output input : node.inputs) {
    absl::StatusOr<Tensor> value = DecodeTensor(graph[input.node].attr("value").tensor());
    if (!value.ok() || value->dtype() != graph.type(input).dtype) return std::nullopt;
    elements += Extent(*value);
    if (elements > kMaxElementsToTry) return std::nullopt;
    values.push_back(*std::move(value));
  }
  return values;
}

// Empty if the node is to stay.
std::vector<tensorflow::TensorProto> Evaluate(const Graph& graph, const Node& node,
                                              int64_t max_bytes, ThreadPool& pool) {
  const std::optional<Growth> growth = GrowthOf(node.op());
  if (!growth) return {};
  std::optional<std::vector<Tensor>> inputs = ConstantInputs(graph, node, max_bytes);
  if (!inputs || !(EstimateElements(*growth, *inputs) <= kMaxElementsToTry)) return {};
  const Device device;
  const absl::StatusOr<std::unique_ptr<Kernel>> kernel =
      graph.ops().CreateKernel(*node.def, device);
  if (!kernel.ok() || (*kernel)->traits().is_async) return {};

  StepContext step;
  step.pool = &pool;
  std::vector<Tensor> outputs(node.types.outputs.size());
  Context context(step, device, absl::MakeSpan(*inputs), absl::MakeSpan(outputs), {});
  if (!ScratchScope::Run([&] { return (*kernel)->Compute(context); }).ok()) return {};
  std::vector<tensorflow::TensorProto> values(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].dtype() != node.types.outputs[i].dtype || outputs[i].num_bytes() > max_bytes ||
        !EncodeTensor(outputs[i], values[i]).ok()) {
      return {};
    }
  }
  return values;
}

}  // namespace

bool IsSmallConstant(const Node& node, int64_t max_bytes) {
  if (node.kind != OpKind::kConst) return false;
  const tensorflow::TensorProto& value = node.attr("value").tensor();
  double bytes = std::max(DataTypeSize(FromProto(value.dtype())), 1);
  for (const auto& dim : value.tensor_shape().dim()) bytes *= static_cast<double>(dim.size());
  return bytes <= static_cast<double>(max_bytes) && value.ByteSizeLong() <= max_bytes;
}

absl::Status FoldConstants(Graph& graph, int64_t max_bytes, ThreadPool& pool, NameSource& names) {
  ASSIGN_OR_RETURN(const std::vector<NodeId> order, graph.TopologicalOrder());
  for (const NodeId id : order) {
    graph.ResolveInputs(id);
    if (graph[id].is_kept || graph[id].kind != OpKind::kOther) continue;
    std::vector<tensorflow::TensorProto> values = Evaluate(graph, graph[id], max_bytes, pool);
    if (values.empty()) continue;

    // The node stays as a NoOp that holds the control edges, so that chains do not pile them up.
    NodeIds controls = graph[id].controls;
    for (const Output input : graph[id].inputs) {
      const NodeIds& inherited = graph[input.node].controls;
      if (!inherited.empty()) controls.push_back(inherited.size() == 1 ? inherited[0] : input.node);
    }
    Outputs constants;
    for (tensorflow::TensorProto& value : values) {
      NodeBuilder constant(names.Next(graph[id].name()), "Const");
      if (!controls.empty()) constant.After({id});
      constants.push_back({constant.Value(std::move(value)).On(graph[id].device).AddTo(graph), 0});
    }
    graph.Replace(id, std::move(constants), std::move(controls));
  }
  return absl::OkStatus();
}

}  // namespace tensord
