// Factorizations of batches of real matrices, and the solvers made of them.
#ifndef TENSORD_LIB_KERNELS_LINALG_DECOMPOSITION_OPS_H_
#define TENSORD_LIB_KERNELS_LINALG_DECOMPOSITION_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

void RegisterDecompositionOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_LINALG_DECOMPOSITION_OPS_H_
