#ifndef TENSORD_LIB_KERNELS_MATH_ELEMENTWISE_OPS_H_
#define TENSORD_LIB_KERNELS_MATH_ELEMENTWISE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// An op for each formula (formulas.h), AddN and _UnaryOpsComposition.
void RegisterElementwiseOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_ELEMENTWISE_OPS_H_
