#ifndef TENSORD_LIB_KERNELS_STATE_ACCUMULATOR_OPS_H_
#define TENSORD_LIB_KERNELS_STATE_ACCUMULATOR_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The accumulators in which SyncReplicasOptimizer averages the gradients of its replicas.
void RegisterAccumulatorOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_ACCUMULATOR_OPS_H_
