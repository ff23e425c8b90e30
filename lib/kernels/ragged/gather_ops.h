#ifndef TENSORD_LIB_KERNELS_RAGGED_GATHER_OPS_H_
#define TENSORD_LIB_KERNELS_RAGGED_GATHER_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Picks rows of a ragged tensor.
void RegisterRaggedGatherOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_RAGGED_GATHER_OPS_H_
