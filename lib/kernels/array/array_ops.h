#ifndef TENSORD_LIB_KERNELS_ARRAY_ARRAY_OPS_H_
#define TENSORD_LIB_KERNELS_ARRAY_ARRAY_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Every op family of this package: those that move elements without computing on them.
void RegisterArrayOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_ARRAY_OPS_H_
