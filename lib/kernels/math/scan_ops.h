#ifndef TENSORD_LIB_KERNELS_MATH_SCAN_OPS_H_
#define TENSORD_LIB_KERNELS_MATH_SCAN_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Cumsum and Cumprod.
void RegisterScanOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_SCAN_OPS_H_
