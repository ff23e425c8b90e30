#include "tensord/lib/executor/deferred_math.h"

#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/inlined_vector.h"
#include "tensord/lib/framework/piecewise_value.h"
#include "tensord/lib/framework/strip_program.h"
#include "tensord/lib/graph/ir/graph.h"

namespace tensord {
namespace {

// Their kernels take a PiecewiseValue.
constexpr std::string_view kAssignmentOps[] = {
    "Assign",    "AssignAdd",           "AssignAddVariableOp",
    "AssignSub", "AssignSubVariableOp", "AssignVariableOp"};

constexpr double kNanosPerElement = 0.2;  // For each node.
// Bounds the recursion, and the operands that a deferred value keeps alive.
constexpr int kMaxChainNodes = 16;
static_assert(2 * kMaxChainNodes + 1 <= StripProgram::kMaxSteps);

using Operands = absl::InlinedVector<Tensor, 2>;

struct DeferredNode final : PiecewiseValue {
  DataType dtype() const override { return node->plain_output; }
  const Shape& shape() const override { return result_shape; }
  const Tensor* FindOperand(const Tensor& tensor) const override;
  absl::StatusOr<Tensor> Evaluate(const Context& context) const override;
  void ForEachPiece(const Context& context, PieceReader read) const override;

  StripProgram::Value AddTo(StripProgram& program) const;
  // Calls `run` with this chain's program for ranges of elements, in parallel.
  void RunInParallel(const Context& context,
                     absl::FunctionRef<void(const StripProgram&, int64_t, int64_t)> run) const;

  const Plan::Node* node = nullptr;
  Operands operands;  // Deferred values, scalars, and flattened tensors of the result's shape.
  Shape result_shape;
  int num_nodes = 1;
};

const DeferredNode* DeferredNodeIn(const Tensor& tensor) {
  if (tensor.dtype() != DataType::kVariant) return nullptr;
  return static_cast<const DeferredNode*>(tensor.scalar<Variant>().value().get());
}

// Moves the inputs into a DeferredNode, unless they need broadcasting, are small, or would make a
// chain of over `max_nodes`.
std::optional<DeferredNode> Chain(const Plan::Node& node, absl::Span<Tensor> inputs,
                                  int max_nodes) {
  DeferredNode chain;
  chain.node = &node;
  for (const Tensor& input : inputs) {
    const DeferredNode* const deferred = DeferredNodeIn(input);
    const Shape& shape = deferred != nullptr ? deferred->shape() : input.shape();
    if (shape.rank() == 0) continue;
    if (chain.result_shape.rank() > 0 && shape != chain.result_shape) return std::nullopt;
    chain.result_shape = shape;
    if (deferred != nullptr) chain.num_nodes += deferred->num_nodes;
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

StripProgram::Value DeferredNode::AddTo(StripProgram& program) const {
  absl::InlinedVector<StripProgram::Value, 2> values;
  for (const Tensor& operand : operands) {
    const DeferredNode* const deferred = DeferredNodeIn(operand);
    values.push_back(deferred != nullptr ? deferred->AddTo(program) : program.AddOperand(operand));
  }
  return program.AddStep(static_cast<const StripKernel&>(*node->kernel), values.front(),
                         values.back());
}

void DeferredNode::RunInParallel(
    const Context& context,
    absl::FunctionRef<void(const StripProgram&, int64_t, int64_t)> run) const {
  StripProgram program(dtype());
  AddTo(program);
  context.pool().ParallelFor(result_shape.num_elements(), kNanosPerElement * (num_nodes + 1),
                             [&](int64_t begin, int64_t end) { run(program, begin, end); });
}

// The first of the chain's large operands that matches, or null.
const Tensor* FindLargeOperand(const DeferredNode& chain,
                               absl::FunctionRef<bool(const Tensor&)> matches) {
  for (const Tensor& operand : chain.operands) {
    if (const DeferredNode* const deferred = DeferredNodeIn(operand)) {
      if (const Tensor* const found = FindLargeOperand(*deferred, matches)) return found;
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
  RunInParallel(context, [&](const StripProgram& program, int64_t begin, int64_t end) {
    program.Write(begin, end, result.mutable_data());
  });
  return result;
}

void DeferredNode::ForEachPiece(const Context& context, PieceReader read) const {
  RunInParallel(context, [&](const StripProgram& program, int64_t begin, int64_t end) {
    program.Read(begin, end, read);
  });
}

}  // namespace

void PlanDeferrals(const Graph& graph, Plan::Frame& frame) {
  // On floating-point operands of one shape, or scalars, these cannot fail.
  const auto is_elementwise = [](const Plan::Node& node) {
    return node.kind == Plan::Kind::kKernel &&
           (node.plain_output == DataType::kFloat || node.plain_output == DataType::kDouble) &&
           dynamic_cast<const StripKernel*>(node.kernel) != nullptr;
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
    if (const DeferredNode* const deferred = DeferredNodeIn(input)) {
      ASSIGN_OR_RETURN(input, deferred->Evaluate(context));
    }
  }
  return node.kernel->Compute(context);
}

}  // namespace tensord
