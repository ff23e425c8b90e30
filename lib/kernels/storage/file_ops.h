#ifndef TENSORD_LIB_KERNELS_STORAGE_FILE_OPS_H_
#define TENSORD_LIB_KERNELS_STORAGE_FILE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The ops that read, write and find whole files.
void RegisterFileOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STORAGE_FILE_OPS_H_
