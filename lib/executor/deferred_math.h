// Fuses a chain of elementwise nodes over large tensors into one pass over memory, at run time.
//
// A node whose only reader is another such node, or an assignment, computes nothing. It outputs a
// deferred value: its kernel and its operands, wrapped in a variant. The last node of the chain
// runs all the kernels on a few hundred bytes at a time, so the results in between never leave the
// cache. The graph and its values are unchanged.
#ifndef TENSORD_LIB_EXECUTOR_DEFERRED_MATH_H_
#define TENSORD_LIB_EXECUTOR_DEFERRED_MATH_H_

#include <cstdint>

#include "absl/types/span.h"
#include "tensord/lib/executor/plan.h"

namespace tensord {

// Smaller tensors stay in the cache anyway.
inline constexpr int64_t kMinDeferredElements = int64_t{1} << 18;

// Sets `may_defer` and `may_read_deferred` on the nodes of a frame that has its kernels.
void PlanDeferrals(const Graph& graph, Plan::Frame& frame);

// For a node with either flag. Such a node takes numbers, so a variant must be a deferred value.
inline bool HasDeferred(absl::Span<const Tensor> inputs) {
  return inputs.front().dtype() == DataType::kVariant ||
         inputs.back().dtype() == DataType::kVariant;
}

// Moves the inputs into a deferred value, if the shapes allow it and it pays. Otherwise returns a
// tensor without a value.
Tensor TryToDefer(const Plan::Node& node, absl::Span<Tensor> inputs);

// Runs a node some of whose inputs are deferred values.
absl::Status ComputeDeferred(const Plan::Node& node, Context& context, absl::Span<Tensor> inputs);

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_DEFERRED_MATH_H_
