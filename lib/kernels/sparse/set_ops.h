#ifndef TENSORD_LIB_KERNELS_SPARSE_SET_OPS_H_
#define TENSORD_LIB_KERNELS_SPARSE_SET_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Treats the last axis of dense or sparse tensors as sets.
void RegisterSetOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_SPARSE_SET_OPS_H_
