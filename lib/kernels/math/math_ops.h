#ifndef TENSORD_LIB_KERNELS_MATH_MATH_OPS_H_
#define TENSORD_LIB_KERNELS_MATH_MATH_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Elementwise arithmetic, activations, reductions and rankings.
void RegisterMathOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_MATH_OPS_H_
