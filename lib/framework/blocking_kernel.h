#ifndef TENSORD_LIB_FRAMEWORK_BLOCKING_KERNEL_H_
#define TENSORD_LIB_FRAMEWORK_BLOCKING_KERNEL_H_

#include <utility>

#include "tensord/lib/framework/kernel.h"

namespace tensord {

// Runs `kernel` on a thread that may wait, and turns a failed allocation into an error.
void ComputeBlocking(const Kernel& kernel, Context& context, Done done);

// Lets the synchronous kernel struct K wait, as on files: `ops.Add<Blocking<ReadFile>>(...)`.
// Long work should look at the step's cancellation now and then.
template <typename K>
struct Blocking {
  static constexpr bool kKeepsRefs = kernel_internal::kKeepsRefs<K>;

  explicit Blocking(const Attrs& attrs) : kernel(attrs) {}

  void operator()(Context& context, Done done) const {
    ComputeBlocking(kernel, context, std::move(done));
  }

  BoundKernel<K> kernel;
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_BLOCKING_KERNEL_H_
