#ifndef TENSORD_LIB_EXECUTOR_COMPUTE_KERNEL_H_
#define TENSORD_LIB_EXECUTOR_COMPUTE_KERNEL_H_

#include "tensord/lib/executor/plan.h"
#include "tensord/lib/framework/context.h"
#include "tensord/platform/scratch_scope.h"
#include "tensord/platform/status.h"

namespace tensord {

// Runs the synchronous kernel of `node`. One that computes values is held to the memory limit
// whatever it allocates. One that only changes state asks for room itself, before it begins. The
// caller catches exceptions.
inline absl::Status ComputeKernel(const Plan::Node& node, Context& context) {
  if (!node.computes_values) return node.kernel->Compute(context);
  ScratchScope scope;
  absl::Status status = node.kernel->Compute(context);
  if (scope.has_failed()) status = scope.Error();
  return status;
}

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_COMPUTE_KERNEL_H_
