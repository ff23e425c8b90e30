#ifndef TENSORD_LIB_KERNELS_MATH_SELECT_OPS_H_
#define TENSORD_LIB_KERNELS_MATH_SELECT_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Select and SelectV2.
void RegisterSelectOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_SELECT_OPS_H_
