// The cross product of vectors in three dimensions.
#ifndef TENSORD_LIB_KERNELS_LINALG_CROSS_OPS_H_
#define TENSORD_LIB_KERNELS_LINALG_CROSS_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

void RegisterCrossOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_LINALG_CROSS_OPS_H_
