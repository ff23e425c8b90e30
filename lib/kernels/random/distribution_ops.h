// Ops that fill a tensor with random numbers, and those that make keys for them.
#ifndef TENSORD_LIB_KERNELS_RANDOM_DISTRIBUTION_OPS_H_
#define TENSORD_LIB_KERNELS_RANDOM_DISTRIBUTION_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

void RegisterDistributionOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_RANDOM_DISTRIBUTION_OPS_H_
