#ifndef TENSORD_LIB_KERNELS_STORAGE_SAVE_OPS_H_
#define TENSORD_LIB_KERNELS_STORAGE_SAVE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The ops that write, merge and name checkpoints.
void RegisterSaveOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STORAGE_SAVE_OPS_H_
