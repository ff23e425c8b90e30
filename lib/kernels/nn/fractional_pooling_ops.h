#ifndef TENSORD_LIB_KERNELS_NN_FRACTIONAL_POOLING_OPS_H_
#define TENSORD_LIB_KERNELS_NN_FRACTIONAL_POOLING_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Pooling over regions of random sizes (Graham, 2014). A seed gives the regions that stock gives.
void RegisterFractionalPoolingOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_FRACTIONAL_POOLING_OPS_H_
