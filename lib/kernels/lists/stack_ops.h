#ifndef TENSORD_LIB_KERNELS_LISTS_STACK_OPS_H_
#define TENSORD_LIB_KERNELS_LISTS_STACK_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The stacks in which a v1 loop keeps values for its gradient. They end with their step.
void RegisterStackOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_LISTS_STACK_OPS_H_
