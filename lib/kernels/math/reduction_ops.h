#ifndef TENSORD_LIB_KERNELS_MATH_REDUCTION_OPS_H_
#define TENSORD_LIB_KERNELS_MATH_REDUCTION_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Sum, Mean, Prod, Max, Min, All, Any, EuclideanNorm and L2Loss.
void RegisterReductionOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_REDUCTION_OPS_H_
