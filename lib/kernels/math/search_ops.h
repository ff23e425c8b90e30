#ifndef TENSORD_LIB_KERNELS_MATH_SEARCH_OPS_H_
#define TENSORD_LIB_KERNELS_MATH_SEARCH_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Finds places in sorted rows, and the element that has a given place.
void RegisterSearchOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_SEARCH_OPS_H_
