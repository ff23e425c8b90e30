#ifndef TENSORD_LIB_KERNELS_LISTS_TENSOR_ARRAY_OPS_H_
#define TENSORD_LIB_KERNELS_LISTS_TENSOR_ARRAY_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The ops of a TensorArray under v1 control flow. The arrays end with their step.
void RegisterTensorArrayOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_LISTS_TENSOR_ARRAY_OPS_H_
