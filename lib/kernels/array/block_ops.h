#ifndef TENSORD_LIB_KERNELS_ARRAY_BLOCK_OPS_H_
#define TENSORD_LIB_KERNELS_ARRAY_BLOCK_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Ops that trade blocks of an image's space for its batch or its depth, and back.
void RegisterBlockOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_BLOCK_OPS_H_
