#ifndef TENSORD_LIB_KERNELS_ARRAY_REARRANGE_OPS_H_
#define TENSORD_LIB_KERNELS_ARRAY_REARRANGE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Ops that reorder or repeat the elements of one tensor: Transpose, Reverse, Roll, Tile and kin.
void RegisterRearrangeOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_REARRANGE_OPS_H_
