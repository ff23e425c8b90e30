#ifndef TENSORD_LIB_KERNELS_SPARSE_REARRANGE_OPS_H_
#define TENSORD_LIB_KERNELS_SPARSE_REARRANGE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Reshapes, reorders and concatenates sparse tensors.
void RegisterSparseRearrangeOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_SPARSE_REARRANGE_OPS_H_
