#ifndef TENSORD_LIB_KERNELS_ARRAY_SHAPE_OPS_H_
#define TENSORD_LIB_KERNELS_ARRAY_SHAPE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Ops that read a tensor's shape, or give its bytes another.
void RegisterShapeOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_SHAPE_OPS_H_
