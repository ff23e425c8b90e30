#ifndef TENSORD_LIB_KERNELS_SPARSE_MATMUL_OPS_H_
#define TENSORD_LIB_KERNELS_SPARSE_MATMUL_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Matrix products with a sparse operand.
void RegisterSparseMatMulOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_SPARSE_MATMUL_OPS_H_
