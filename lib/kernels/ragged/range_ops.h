#ifndef TENSORD_LIB_KERNELS_RAGGED_RANGE_OPS_H_
#define TENSORD_LIB_KERNELS_RAGGED_RANGE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// A ragged tensor whose rows are ranges of numbers.
void RegisterRaggedRangeOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_RAGGED_RANGE_OPS_H_
