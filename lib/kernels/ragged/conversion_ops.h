#ifndef TENSORD_LIB_KERNELS_RAGGED_CONVERSION_OPS_H_
#define TENSORD_LIB_KERNELS_RAGGED_CONVERSION_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Ragged tensors to dense and sparse ones.
void RegisterRaggedConversionOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_RAGGED_CONVERSION_OPS_H_
