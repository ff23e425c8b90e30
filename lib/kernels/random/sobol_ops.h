#ifndef TENSORD_LIB_KERNELS_RANDOM_SOBOL_OPS_H_
#define TENSORD_LIB_KERNELS_RANDOM_SOBOL_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

void RegisterSobolOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_RANDOM_SOBOL_OPS_H_
