// Ops that make a complex number of its parts, or take it apart.
#ifndef TENSORD_LIB_KERNELS_MATH_COMPLEX_OPS_H_
#define TENSORD_LIB_KERNELS_MATH_COMPLEX_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

void RegisterComplexOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_COMPLEX_OPS_H_
