#ifndef TENSORD_LIB_KERNELS_STRINGS_SUBSTRING_OPS_H_
#define TENSORD_LIB_KERNELS_STRINGS_SUBSTRING_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Measuring strings and taking parts of them.
void RegisterSubstringOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STRINGS_SUBSTRING_OPS_H_
