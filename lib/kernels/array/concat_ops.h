#ifndef TENSORD_LIB_KERNELS_ARRAY_CONCAT_OPS_H_
#define TENSORD_LIB_KERNELS_ARRAY_CONCAT_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Concat and Pack, with their inverses Split and Unpack.
void RegisterConcatOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_CONCAT_OPS_H_
