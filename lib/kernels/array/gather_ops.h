#ifndef TENSORD_LIB_KERNELS_ARRAY_GATHER_OPS_H_
#define TENSORD_LIB_KERNELS_ARRAY_GATHER_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The Gather ops, with their inverses ScatterNd and TensorScatter.
void RegisterGatherOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_GATHER_OPS_H_
