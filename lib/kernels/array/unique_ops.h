#ifndef TENSORD_LIB_KERNELS_ARRAY_UNIQUE_OPS_H_
#define TENSORD_LIB_KERNELS_ARRAY_UNIQUE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Ops that find equal elements: the forms of Unique, and ListDiff.
void RegisterUniqueOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_UNIQUE_OPS_H_
