// Grayscale morphological dilation, and its gradients.
#ifndef TENSORD_LIB_KERNELS_NN_DILATION_OPS_H_
#define TENSORD_LIB_KERNELS_NN_DILATION_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

void RegisterDilationOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_DILATION_OPS_H_
