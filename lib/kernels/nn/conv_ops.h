// Convolutions in two and three dimensions, depthwise and fused ones, and their gradients.
#ifndef TENSORD_LIB_KERNELS_NN_CONV_OPS_H_
#define TENSORD_LIB_KERNELS_NN_CONV_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

void RegisterConvOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_CONV_OPS_H_
