#ifndef TENSORD_LIB_KERNELS_SPARSE_REDUCTION_OPS_H_
#define TENSORD_LIB_KERNELS_SPARSE_REDUCTION_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Sums, maxima and softmax over the entries of a sparse tensor.
void RegisterSparseReductionOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_SPARSE_REDUCTION_OPS_H_
