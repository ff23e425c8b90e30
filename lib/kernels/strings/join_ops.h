#ifndef TENSORD_LIB_KERNELS_STRINGS_JOIN_OPS_H_
#define TENSORD_LIB_KERNELS_STRINGS_JOIN_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Joining strings: across tensors, along axes and by segment.
void RegisterJoinOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STRINGS_JOIN_OPS_H_
