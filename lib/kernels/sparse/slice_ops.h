#ifndef TENSORD_LIB_KERNELS_SPARSE_SLICE_OPS_H_
#define TENSORD_LIB_KERNELS_SPARSE_SLICE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Cuts parts out of a sparse tensor.
void RegisterSparseSliceOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_SPARSE_SLICE_OPS_H_
