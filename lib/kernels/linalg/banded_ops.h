// Products and solvers for matrices that are given by a few diagonals.
#ifndef TENSORD_LIB_KERNELS_LINALG_BANDED_OPS_H_
#define TENSORD_LIB_KERNELS_LINALG_BANDED_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

void RegisterBandedOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_LINALG_BANDED_OPS_H_
