#ifndef TENSORD_LIB_KERNELS_MATH_SOFTMAX_OPS_H_
#define TENSORD_LIB_KERNELS_MATH_SOFTMAX_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Softmax, LogSoftmax and the cross-entropies built on them.
void RegisterSoftmaxOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_SOFTMAX_OPS_H_
