#ifndef TENSORD_LIB_KERNELS_NN_APPROX_TOP_K_OPS_H_
#define TENSORD_LIB_KERNELS_NN_APPROX_TOP_K_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// ApproxTopK. On a CPU its result is exact.
void RegisterApproxTopKOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_APPROX_TOP_K_OPS_H_
