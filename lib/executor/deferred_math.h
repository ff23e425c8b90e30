// Runs a chain of elementwise nodes over large tensors in one pass. A node whose only reader is
// another such node, or an assignment, gives it a note of what to compute. The last runs all their
// kernels on a strip at a time, so no tensor in between ever leaves the cache. The graph and its
// values are unchanged.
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

// For a node with either flag. A note is a variant, where the node takes numbers.
inline bool HasDeferred(absl::Span<const Tensor> inputs) {
  return inputs.front().dtype() == DataType::kVariant ||
         inputs.back().dtype() == DataType::kVariant;
}

// Takes the inputs and gives a note, if the shapes allow it and it pays. Otherwise has no value.
Tensor TryToDefer(const Plan::Node& node, absl::Span<Tensor> inputs);

// Runs a node some of whose inputs are notes.
absl::Status ComputeDeferred(const Plan::Node& node, Context& context, absl::Span<Tensor> inputs);

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_DEFERRED_MATH_H_
