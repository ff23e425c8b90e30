#ifndef TENSORD_LIB_KERNELS_NN_ISOTONIC_OPS_H_
#define TENSORD_LIB_KERNELS_NN_ISOTONIC_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The nearest sequence that never rises, by least squares.
void RegisterIsotonicOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_ISOTONIC_OPS_H_
