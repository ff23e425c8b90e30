#ifndef TENSORD_LIB_KERNELS_MATH_CONVERSION_OPS_H_
#define TENSORD_LIB_KERNELS_MATH_CONVERSION_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Cast, and Bucketize, which turns numbers into categories.
void RegisterConversionOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_CONVERSION_OPS_H_
