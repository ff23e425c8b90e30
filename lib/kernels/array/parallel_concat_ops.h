#ifndef TENSORD_LIB_KERNELS_ARRAY_PARALLEL_CONCAT_OPS_H_
#define TENSORD_LIB_KERNELS_ARRAY_PARALLEL_CONCAT_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// ParallelConcat, and the two ops into which a stock master rewrites it.
void RegisterParallelConcatOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_PARALLEL_CONCAT_OPS_H_
