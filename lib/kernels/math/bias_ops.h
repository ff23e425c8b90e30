#ifndef TENSORD_LIB_KERNELS_MATH_BIAS_OPS_H_
#define TENSORD_LIB_KERNELS_MATH_BIAS_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// BiasAdd, BiasAddV1 and BiasAddGrad.
void RegisterBiasOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_BIAS_OPS_H_
