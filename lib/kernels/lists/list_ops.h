#ifndef TENSORD_LIB_KERNELS_LISTS_LIST_OPS_H_
#define TENSORD_LIB_KERNELS_LISTS_LIST_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The TensorList ops that make, measure or sum lists, or touch one item.
void RegisterListOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_LISTS_LIST_OPS_H_
