#ifndef TENSORD_LIB_KERNELS_STATE_OPTIMIZER_OPS_H_
#define TENSORD_LIB_KERNELS_STATE_OPTIMIZER_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The Apply, ResourceApply, SparseApply and ResourceSparseApply forms of each optimizer.
void RegisterOptimizerOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_OPTIMIZER_OPS_H_
