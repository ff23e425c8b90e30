#ifndef TENSORD_LIB_KERNELS_ARRAY_PATCH_OPS_H_
#define TENSORD_LIB_KERNELS_ARRAY_PATCH_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The ops that copy out each position of a sliding window.
void RegisterPatchOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_PATCH_OPS_H_
