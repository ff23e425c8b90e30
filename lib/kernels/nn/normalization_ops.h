// Batch normalization and its gradient, and the layer and instance forms that stock fuses.
#ifndef TENSORD_LIB_KERNELS_NN_NORMALIZATION_OPS_H_
#define TENSORD_LIB_KERNELS_NN_NORMALIZATION_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

void RegisterNormalizationOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_NORMALIZATION_OPS_H_
