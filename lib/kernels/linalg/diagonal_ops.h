// Ops that read and write the diagonals and bands of matrices.
#ifndef TENSORD_LIB_KERNELS_LINALG_DIAGONAL_OPS_H_
#define TENSORD_LIB_KERNELS_LINALG_DIAGONAL_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

void RegisterDiagonalOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_LINALG_DIAGONAL_OPS_H_
