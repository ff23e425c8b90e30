#ifndef TENSORD_LIB_KERNELS_SPARSE_SPARSE_OPS_H_
#define TENSORD_LIB_KERNELS_SPARSE_SPARSE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Sparse tensors, sets and counts.
void RegisterSparseOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_SPARSE_SPARSE_OPS_H_
