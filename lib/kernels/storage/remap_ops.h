#ifndef TENSORD_LIB_KERNELS_STORAGE_REMAP_OPS_H_
#define TENSORD_LIB_KERNELS_STORAGE_REMAP_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The ops that start a model from the checkpoint of one with another vocabulary.
void RegisterRemapOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STORAGE_REMAP_OPS_H_
