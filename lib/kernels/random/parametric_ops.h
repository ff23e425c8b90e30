// Samples of gamma, Poisson and binomial distributions.
#ifndef TENSORD_LIB_KERNELS_RANDOM_PARAMETRIC_OPS_H_
#define TENSORD_LIB_KERNELS_RANDOM_PARAMETRIC_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

void RegisterParametricOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_RANDOM_PARAMETRIC_OPS_H_
