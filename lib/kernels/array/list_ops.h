#ifndef TENSORD_LIB_KERNELS_ARRAY_LIST_OPS_H_
#define TENSORD_LIB_KERNELS_ARRAY_LIST_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The TensorList ops that make or measure a list, or touch one of its items.
void RegisterListOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_LIST_OPS_H_
