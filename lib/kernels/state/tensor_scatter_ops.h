#ifndef TENSORD_LIB_KERNELS_STATE_TENSOR_SCATTER_OPS_H_
#define TENSORD_LIB_KERNELS_STATE_TENSOR_SCATTER_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Scatters into a value, not a variable: ScatterNd, TensorScatter* and Inplace*.
void RegisterTensorScatterOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_TENSOR_SCATTER_OPS_H_
