#ifndef TENSORD_LIB_KERNELS_STATE_QUEUE_OPS_H_
#define TENSORD_LIB_KERNELS_STATE_QUEUE_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Ops that make queues and use them.
void RegisterQueueOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_QUEUE_OPS_H_
