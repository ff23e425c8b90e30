#ifndef TENSORD_LIB_KERNELS_ARRAY_GATHER_OPS_H_
#define TENSORD_LIB_KERNELS_ARRAY_GATHER_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Gather, GatherV2 and GatherNd.
void RegisterGatherOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_GATHER_OPS_H_
