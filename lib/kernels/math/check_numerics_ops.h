#ifndef TENSORD_LIB_KERNELS_MATH_CHECK_NUMERICS_OPS_H_
#define TENSORD_LIB_KERNELS_MATH_CHECK_NUMERICS_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// CheckNumerics and CheckNumericsV2.
void RegisterCheckNumericsOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_CHECK_NUMERICS_OPS_H_
