// Max and average pooling in two and three dimensions, and their gradients.
#ifndef TENSORD_LIB_KERNELS_NN_POOLING_OPS_H_
#define TENSORD_LIB_KERNELS_NN_POOLING_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

void RegisterPoolingOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_POOLING_OPS_H_
