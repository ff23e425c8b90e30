#ifndef TENSORD_LIB_KERNELS_STORAGE_RESTORE_OPS_H_
#define TENSORD_LIB_KERNELS_STORAGE_RESTORE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The ops that read tensors back from a checkpoint.
void RegisterRestoreOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STORAGE_RESTORE_OPS_H_
