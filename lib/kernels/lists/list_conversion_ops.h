#ifndef TENSORD_LIB_KERNELS_LISTS_LIST_CONVERSION_OPS_H_
#define TENSORD_LIB_KERNELS_LISTS_LIST_CONVERSION_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The TensorList ops that join items into one tensor, or cut one into items.
void RegisterListConversionOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_LISTS_LIST_CONVERSION_OPS_H_
