#ifndef TENSORD_LIB_KERNELS_BUILTIN_OPS_H_
#define TENSORD_LIB_KERNELS_BUILTIN_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Adds every kernel that tensord has.
void RegisterBuiltinOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_BUILTIN_OPS_H_
