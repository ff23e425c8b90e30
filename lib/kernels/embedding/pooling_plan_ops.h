#ifndef TENSORD_LIB_KERNELS_EMBEDDING_POOLING_PLAN_OPS_H_
#define TENSORD_LIB_KERNELS_EMBEDDING_POOLING_PLAN_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Shares the sums of a pooled lookup out among the devices that hold its rows: see
// pooled_lookups.h.
void RegisterPoolingPlanOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_EMBEDDING_POOLING_PLAN_OPS_H_
