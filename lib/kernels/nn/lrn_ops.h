// Local response normalization, and its gradient.
#ifndef TENSORD_LIB_KERNELS_NN_LRN_OPS_H_
#define TENSORD_LIB_KERNELS_NN_LRN_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

void RegisterLrnOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_LRN_OPS_H_
