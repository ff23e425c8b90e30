#include "tensord/lib/executor/deferred_math.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/inlined_vector.h"
#include "tensord/lib/framework/piecewise_value.h"
#include "tensord/lib/graph/graph.h"
#include "tensord/platform/mutex.h"

namespace tensord {
namespace {

// On floating-point operands of one shape, or scalars, these cannot fail.
constexpr std::string_view kElementwiseOps[] = {
    "Abs",   "Add",     "AddV2",   "DivNoNan", "Erf",  "Exp",  "Floor",   "Log",
    "Log1p", "Maximum", "Minimum", "Mul",      "Neg",  "Pow",  "RealDiv", "Reciprocal",
    "Relu",  "Relu6",   "Rsqrt",   "Sigmoid",  "Sign", "Sqrt", "Square",  "SquaredDifference",
    "Sub",   "Tanh"};

// Their kernels take a PiecewiseValue.
constexpr std::string_view kAssignmentOps[] = {
    "Assign",    "AssignAdd",           "AssignAddVariableOp",
    "AssignSub", "AssignSubVariableOp", "AssignVariableOp"};

// Long enough for the hardware to prefetch the operands; short enough to stay in the L2 cache.
constexpr int64_t kPieceElements = 16384;
constexpr double kNanosPerElement = 0.2;  // For each node.
// Bounds the recursion, and the operands that a note keeps alive.
constexpr int kMaxChainNodes = 16;

using Operands = absl::InlinedVector<Tensor, 2>;

struct DeferredNode final : PiecewiseValue {
  DataType dtype() const override { return node->plain_output; }
  const Shape& shape() const override { return result_shape; }
  const Tensor* FindOperand(const Tensor& tensor) const override;
  absl::StatusOr<Tensor> Evaluate(const Context& context) const override;
  absl::Status ForEachPiece(const Context& context, PieceReader read) const override;

  const Plan::Node* node = nullptr;
  Operands operands;  // Notes, scalars, and tensors of the result's shape made flat.
  Shape result_shape;
  int num_nodes = 1;
};

const DeferredNode* NoteIn(const Tensor& tensor) {
  if (tensor.dtype() != DataType::kVariant) return nullptr;
  return static_cast<const DeferredNode*>(tensor.scalar<Variant>().value().get());
}

// Takes the inputs, unless they need broadcasting.
std::optional<DeferredNode> Chain(const Plan::Node& node, absl::Span<Tensor> inputs,
                                  int max_nodes) {
  DeferredNode chain;
  chain.node = &node;
  for (const Tensor& input : inputs) {
    const DeferredNode* const note = NoteIn(input);
    const Shape& shape = note != nullptr ? note->shape() : input.shape();
    if (shape.rank() == 0) continue;
    if (chain.result_shape.rank() > 0 && shape != chain.result_shape) return std::nullopt;
    chain.result_shape = shape;
    if (note != nullptr) chain.num_nodes += note->num_nodes;
  }
  if (chain.num_nodes > max_nodes || chain.result_shape.num_elements() < kMinDeferredElements) {
    return std::nullopt;
  }
  for (Tensor& input : inputs) {
    chain.operands.push_back(input.rank() == 0 ? input : input.Reshaped({input.num_elements()}));
    input.Reset();
  }
  return chain;
}

absl::StatusOr<Tensor> RunKernel(const Plan::Node& node, const Context& outer,
                                 absl::Span<Tensor> inputs) {
  Tensor output;
  Context context(outer.step(), *node.device, inputs, absl::MakeSpan(&output, 1), outer.position());
  RETURN_IF_ERROR(node.kernel->Compute(context));
  return output;
}

absl::StatusOr<Tensor> ComputePiece(const DeferredNode& chain, const Context& context,
                                    int64_t begin, int64_t end) {
  Operands pieces(chain.operands.size());
  for (size_t i = 0; i < pieces.size(); ++i) {
    const Tensor& operand = chain.operands[i];
    if (const DeferredNode* const note = NoteIn(operand)) {
      ASSIGN_OR_RETURN(pieces[i], ComputePiece(*note, context, begin, end));
    } else {
      pieces[i] = operand.rank() == 0 ? operand : operand.Rows(begin, end);
    }
  }
  return RunKernel(*chain.node, context, absl::MakeSpan(pieces));
}

// The first of the chain's large operands that matches, or null.
const Tensor* FindLargeOperand(const DeferredNode& chain,
                               absl::FunctionRef<bool(const Tensor&)> matches) {
  for (const Tensor& operand : chain.operands) {
    if (const DeferredNode* const note = NoteIn(operand)) {
      if (const Tensor* const found = FindLargeOperand(*note, matches)) return found;
    } else if (operand.rank() > 0 && matches(operand)) {
      return &operand;
    }
  }
  return nullptr;
}

const Tensor* DeferredNode::FindOperand(const Tensor& tensor) const {
  return FindLargeOperand(*this, [&](const Tensor& operand) {
    return operand.data() == tensor.data() && operand.num_bytes() == tensor.num_bytes();
  });
}

absl::StatusOr<Tensor> DeferredNode::Evaluate(const Context& context) const {
  const Tensor* const spare =
      FindLargeOperand(*this, [](const Tensor& operand) { return operand.IsSoleOwner(); });
  ASSIGN_OR_RETURN(Tensor result, spare != nullptr ? spare->Reshaped(result_shape)
                                                   : context.Allocate(dtype(), result_shape));
  RETURN_IF_ERROR(ForEachPiece(context, [&](int64_t first_element, const Tensor& piece) {
    std::copy_n(piece.data(), piece.num_bytes(),
                result.mutable_data() + first_element * DataTypeSize(dtype()));
    return absl::OkStatus();
  }));
  return result;
}

absl::Status DeferredNode::ForEachPiece(const Context& context, PieceReader read) const {
  Mutex mu;
  absl::Status failure;
  context.pool().ParallelFor(result_shape.num_elements(), kNanosPerElement * (num_nodes + 1),
                             [&](int64_t begin, int64_t end) {
                               for (; begin < end; begin += kPieceElements) {
                                 const absl::StatusOr<Tensor> piece = ComputePiece(
                                     *this, context, begin, std::min(end, begin + kPieceElements));
                                 const absl::Status status =
                                     piece.ok() ? read(begin, *piece) : piece.status();
                                 if (!status.ok()) {
                                   MutexLock lock(mu);
                                   return failure.Update(status);
                                 }
                               }
                             });
  return failure;
}

}  // namespace

void PlanDeferrals(const Graph& graph, Plan::Frame& frame) {
  const auto is_elementwise = [&](const Plan::Node& node) {
    return node.kind == Plan::Kind::kKernel && TypeSet(kFloatTypes).contains(node.plain_output) &&
           absl::c_binary_search(kElementwiseOps, graph[node.info->id].op());
  };
  for (Plan::Node& node : frame.nodes) {
    if (node.num_data_edges != 1 || node.num_control_edges != 0 || !is_elementwise(node)) continue;
    Plan::Node& reader = frame.nodes[node.successors->node];
    if (is_elementwise(reader) ||
        absl::c_binary_search(kAssignmentOps, graph[reader.info->id].op())) {
      node.may_defer = reader.may_read_deferred = true;
    }
  }
}

Tensor TryToDefer(const Plan::Node& node, absl::Span<Tensor> inputs) {
  std::optional<DeferredNode> chain = Chain(node, inputs, kMaxChainNodes);
  if (!chain) return Tensor();
  return Tensor::Scalar(Variant(std::make_shared<DeferredNode>(*std::move(chain))));
}

absl::Status ComputeDeferred(const Plan::Node& node, Context& context, absl::Span<Tensor> inputs) {
  const bool is_assignment = node.plain_output == DataType::kInvalid;
  if (is_assignment) return node.kernel->Compute(context);
  if (const auto chain = Chain(node, inputs, 2 * kMaxChainNodes + 1)) {
    ASSIGN_OR_RETURN(Tensor output, chain->Evaluate(context));
    context.set_output(0, std::move(output));
    return absl::OkStatus();
  }
  for (Tensor& input : inputs) {
    if (const DeferredNode* const note = NoteIn(input)) {
      ASSIGN_OR_RETURN(input, note->Evaluate(context));
    }
  }
  return node.kernel->Compute(context);
}

}  // namespace tensord
