#ifndef TENSORD_LIB_KERNELS_SPARSE_ELEMENTWISE_OPS_H_
#define TENSORD_LIB_KERNELS_SPARSE_ELEMENTWISE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Elementwise arithmetic of a sparse tensor with another, or with a dense one.
void RegisterSparseElementwiseOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_SPARSE_ELEMENTWISE_OPS_H_
