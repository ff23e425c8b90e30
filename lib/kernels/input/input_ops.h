#ifndef TENSORD_LIB_KERNELS_INPUT_INPUT_OPS_H_
#define TENSORD_LIB_KERNELS_INPUT_INPUT_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Reading input files and parsing their records.
void RegisterInputOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_INPUT_INPUT_OPS_H_
