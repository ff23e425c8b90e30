// The layers of neural networks: matrix products, convolution, pooling and normalization.
#ifndef TENSORD_LIB_KERNELS_NN_NN_OPS_H_
#define TENSORD_LIB_KERNELS_NN_NN_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

void RegisterNnOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_NN_OPS_H_
