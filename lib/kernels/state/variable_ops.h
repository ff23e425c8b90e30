#ifndef TENSORD_LIB_KERNELS_STATE_VARIABLE_OPS_H_
#define TENSORD_LIB_KERNELS_STATE_VARIABLE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Ops that make, read and destroy variables of both kinds.
void RegisterVariableOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_VARIABLE_OPS_H_
