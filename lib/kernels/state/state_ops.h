#ifndef TENSORD_LIB_KERNELS_STATE_STATE_OPS_H_
#define TENSORD_LIB_KERNELS_STATE_STATE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Variables, optimizers, queues and mutexes.
void RegisterStateOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_STATE_OPS_H_
