#ifndef TENSORD_LIB_KERNELS_LISTS_LISTS_OPS_H_
#define TENSORD_LIB_KERNELS_LISTS_LISTS_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The sequences of tensors that loops fill and read: lists, tensor arrays and stacks.
void RegisterListsOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_LISTS_LISTS_OPS_H_
