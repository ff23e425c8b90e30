#ifndef TENSORD_LIB_KERNELS_STATE_ASSIGN_OPS_H_
#define TENSORD_LIB_KERNELS_STATE_ASSIGN_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Ops that change every element of a variable.
void RegisterAssignOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_ASSIGN_OPS_H_
