#ifndef TENSORD_LIB_KERNELS_COLLECTIVE_COLLECTIVE_OPS_H_
#define TENSORD_LIB_KERNELS_COLLECTIVE_COLLECTIVE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Reduce, broadcast and gather, in their V1 and V2 forms, over the step's `Collectives`.
void RegisterCollectiveOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_COLLECTIVE_COLLECTIVE_OPS_H_
