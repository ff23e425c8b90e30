#include "tensord/lib/executor/deferred_math.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/inlined_vector.h"
#include "tensord/lib/framework/variant.h"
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

constexpr int64_t kPieceElements = 4096;
constexpr double kNanosPerElement = 0.2;  // For each node.
// Bounds the recursion, and the operands that a note keeps alive.
constexpr int kMaxChainNodes = 16;

using Operands = absl::InlinedVector<Tensor, 2>;

struct DeferredNode final : VariantValue {
  absl::StatusOr<EncodedVariant> Encode() const override {
    return Internal("A deferred value left its chain");
  }

  const Plan::Node* node = nullptr;
  Operands operands;  // Notes, scalars, and tensors of `shape` made flat.
  Shape shape;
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
    const Shape& shape = note != nullptr ? note->shape : input.shape();
    if (shape.rank() == 0) continue;
    if (chain.shape.rank() > 0 && shape != chain.shape) return std::nullopt;
    chain.shape = shape;
    if (note != nullptr) chain.num_nodes += note->num_nodes;
  }
  if (chain.num_nodes > max_nodes || chain.shape.num_elements() < kMinDeferredElements) {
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

// An operand that the result may overwrite, or null.
const Tensor* FindSpare(const DeferredNode& chain) {
  for (const Tensor& operand : chain.operands) {
    if (const DeferredNode* const note = NoteIn(operand)) {
      if (const Tensor* const spare = FindSpare(*note)) return spare;
    } else if (operand.rank() > 0 && operand.IsSoleOwner()) {
      return &operand;
    }
  }
  return nullptr;
}

absl::StatusOr<Tensor> Evaluate(const DeferredNode& chain, const Context& context) {
  const DataType dtype = chain.node->plain_output;
  const Tensor* const spare = FindSpare(chain);
  ASSIGN_OR_RETURN(Tensor result, spare != nullptr ? spare->Reshaped(chain.shape)
                                                   : context.Allocate(dtype, chain.shape));
  Mutex mu;
  absl::Status failure;
  context.pool().ParallelFor(
      result.num_elements(), kNanosPerElement * chain.num_nodes, [&](int64_t begin, int64_t end) {
        for (; begin < end; begin += kPieceElements) {
          const absl::StatusOr<Tensor> piece =
              ComputePiece(chain, context, begin, std::min(end, begin + kPieceElements));
          if (!piece.ok()) {
            MutexLock lock(mu);
            return failure.Update(piece.status());
          }
          std::copy_n(piece->data(), piece->num_bytes(),
                      result.mutable_data() + begin * DataTypeSize(dtype));
        }
      });
  RETURN_IF_ERROR(failure);
  return result;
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
    if (is_elementwise(reader)) node.may_defer = reader.may_read_deferred = true;
  }
}

Tensor TryToDefer(const Plan::Node& node, absl::Span<Tensor> inputs) {
  std::optional<DeferredNode> chain = Chain(node, inputs, kMaxChainNodes);
  if (!chain) return Tensor();
  return Tensor::Scalar(Variant(std::make_shared<DeferredNode>(*std::move(chain))));
}

absl::Status ComputeDeferred(const Plan::Node& node, const Context& context,
                             absl::Span<Tensor> inputs, Tensor& output) {
  if (const auto chain = Chain(node, inputs, 2 * kMaxChainNodes + 1)) {
    ASSIGN_OR_RETURN(output, Evaluate(*chain, context));
    return absl::OkStatus();
  }
  for (Tensor& input : inputs) {
    if (const DeferredNode* const note = NoteIn(input)) {
      ASSIGN_OR_RETURN(input, Evaluate(*note, context));
    }
  }
  ASSIGN_OR_RETURN(output, RunKernel(node, context, inputs));
  return absl::OkStatus();
}

}  // namespace tensord
