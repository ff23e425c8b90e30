#ifndef TENSORD_LIB_KERNELS_FUNCTION_FUNCTIONAL_OPS_H_
#define TENSORD_LIB_KERNELS_FUNCTION_FUNCTIONAL_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// If, Case, While and For, where they were not lowered to Switch and Merge, and ToBool, which
// lowering uses for a condition.
void RegisterFunctionalOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_FUNCTION_FUNCTIONAL_OPS_H_
