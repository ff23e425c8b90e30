#ifndef TENSORD_LIB_KERNELS_STORAGE_STORAGE_OPS_H_
#define TENSORD_LIB_KERNELS_STORAGE_STORAGE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Checkpoints, whole files and summaries.
void RegisterStorageOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STORAGE_STORAGE_OPS_H_
