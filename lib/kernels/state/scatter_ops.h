#ifndef TENSORD_LIB_KERNELS_STATE_SCATTER_OPS_H_
#define TENSORD_LIB_KERNELS_STATE_SCATTER_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Ops that change the indexed parts of a variable, in place. A bad index changes nothing.
void RegisterScatterOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_SCATTER_OPS_H_
