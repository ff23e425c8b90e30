#ifndef TENSORD_LIB_KERNELS_GROWING_CHECKPOINT_OPS_H_
#define TENSORD_LIB_KERNELS_GROWING_CHECKPOINT_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

void RegisterGrowingCheckpointOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_GROWING_CHECKPOINT_OPS_H_
