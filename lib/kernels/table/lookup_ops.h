#ifndef TENSORD_LIB_KERNELS_TABLE_LOOKUP_OPS_H_
#define TENSORD_LIB_KERNELS_TABLE_LOOKUP_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Reading and changing tables.
void RegisterLookupOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_TABLE_LOOKUP_OPS_H_
