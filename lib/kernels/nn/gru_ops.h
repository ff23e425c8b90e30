#ifndef TENSORD_LIB_KERNELS_NN_GRU_OPS_H_
#define TENSORD_LIB_KERNELS_NN_GRU_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// A step of a GRU as one op, and its gradient.
void RegisterGruOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_GRU_OPS_H_
