#ifndef TENSORD_LIB_KERNELS_STRINGS_SPLIT_OPS_H_
#define TENSORD_LIB_KERNELS_STRINGS_SPLIT_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Splitting strings into the rows of a sparse tensor.
void RegisterSplitOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STRINGS_SPLIT_OPS_H_
