#ifndef TENSORD_LIB_KERNELS_STATE_MUTEX_OPS_H_
#define TENSORD_LIB_KERNELS_STATE_MUTEX_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The ops behind tf.CriticalSection.
void RegisterMutexOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_MUTEX_OPS_H_
