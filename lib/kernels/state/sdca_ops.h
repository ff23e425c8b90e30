#ifndef TENSORD_LIB_KERNELS_STATE_SDCA_OPS_H_
#define TENSORD_LIB_KERNELS_STATE_SDCA_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Stochastic dual coordinate ascent, which the LinearSDCA optimizer of linear estimators uses.
void RegisterSdcaOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_SDCA_OPS_H_
