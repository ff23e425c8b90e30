// Matrix products: single, batched and fused.
#ifndef TENSORD_LIB_KERNELS_NN_MATMUL_OPS_H_
#define TENSORD_LIB_KERNELS_NN_MATMUL_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

void RegisterMatMulOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_MATMUL_OPS_H_
