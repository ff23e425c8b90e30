#ifndef TENSORD_LIB_KERNELS_RAGGED_RAGGED_OPS_H_
#define TENSORD_LIB_KERNELS_RAGGED_RAGGED_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Ragged tensors.
void RegisterRaggedOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_RAGGED_RAGGED_OPS_H_
