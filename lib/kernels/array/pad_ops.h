#ifndef TENSORD_LIB_KERNELS_ARRAY_PAD_OPS_H_
#define TENSORD_LIB_KERNELS_ARRAY_PAD_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Padding with a constant or with a mirror image.
void RegisterPadOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_PAD_OPS_H_
