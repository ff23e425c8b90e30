#ifndef TENSORD_LIB_FRAMEWORK_STRIP_KERNEL_H_
#define TENSORD_LIB_FRAMEWORK_STRIP_KERNEL_H_

#include <cstdint>

#include "tensord/lib/framework/kernel.h"

namespace tensord {

// An elementwise kernel of one or two operands that also works on bare elements, so that the
// executor can run several such kernels in one pass over memory.
class StripKernel : public Kernel {
 public:
  StripKernel() : Kernel({}) {}

  // Only for a kernel whose operands and result are all float, or all double. A unary one ignores
  // `y`. `out` may be one of the operands.
  virtual void MapStrip(const void* x, const void* y, void* out, int64_t size) const = 0;
};

// `ops.Add<AsIs<K>>` registers a class that derives from Kernel by itself.
template <typename K>
struct AsIs {};

template <typename K>
class BoundKernel<AsIs<K>, false> final : public K {
 public:
  using K::K;
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_STRIP_KERNEL_H_
