#ifndef TENSORD_LIB_KERNELS_STATE_STAGING_OPS_H_
#define TENSORD_LIB_KERNELS_STATE_STAGING_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Staging areas: the buffers in which one step leaves tensors for a later one.
void RegisterStagingOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_STAGING_OPS_H_
