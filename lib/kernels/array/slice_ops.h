#ifndef TENSORD_LIB_KERNELS_ARRAY_SLICE_OPS_H_
#define TENSORD_LIB_KERNELS_ARRAY_SLICE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Slice, and the StridedSlice ops that need no variable.
void RegisterSliceOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_SLICE_OPS_H_
