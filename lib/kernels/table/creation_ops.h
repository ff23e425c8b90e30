#ifndef TENSORD_LIB_KERNELS_TABLE_CREATION_OPS_H_
#define TENSORD_LIB_KERNELS_TABLE_CREATION_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The ops that make tables: named, with either kind of handle, and anonymous.
void RegisterTableCreationOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_TABLE_CREATION_OPS_H_
