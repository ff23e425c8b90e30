#ifndef TENSORD_LIB_KERNELS_FUNCTION_FUNCTION_OPS_H_
#define TENSORD_LIB_KERNELS_FUNCTION_FUNCTION_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Every op that calls functions.
void RegisterFunctionOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_FUNCTION_FUNCTION_OPS_H_
