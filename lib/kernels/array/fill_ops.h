#ifndef TENSORD_LIB_KERNELS_ARRAY_FILL_OPS_H_
#define TENSORD_LIB_KERNELS_ARRAY_FILL_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Ops that make a tensor from a few values: Fill, ZerosLike, Range, OneHot and their kin.
void RegisterFillOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_FILL_OPS_H_
