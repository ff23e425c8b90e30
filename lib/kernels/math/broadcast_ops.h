#ifndef TENSORD_LIB_KERNELS_MATH_BROADCAST_OPS_H_
#define TENSORD_LIB_KERNELS_MATH_BROADCAST_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// BroadcastArgs and BroadcastGradientArgs, which compute on shapes.
void RegisterBroadcastOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_BROADCAST_OPS_H_
