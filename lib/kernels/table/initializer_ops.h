#ifndef TENSORD_LIB_KERNELS_TABLE_INITIALIZER_OPS_H_
#define TENSORD_LIB_KERNELS_TABLE_INITIALIZER_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Filling a static table.
void RegisterTableInitializerOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_TABLE_INITIALIZER_OPS_H_
