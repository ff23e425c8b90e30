#include "tensord/lib/kernels/linalg/linalg_ops.h"

#include "tensord/lib/kernels/linalg/banded_ops.h"
#include "tensord/lib/kernels/linalg/cross_ops.h"
#include "tensord/lib/kernels/linalg/decomposition_ops.h"
#include "tensord/lib/kernels/linalg/diagonal_ops.h"
#include "tensord/lib/kernels/linalg/einsum_ops.h"

namespace tensord {

void RegisterLinalgOps(OpRegistry& ops) {
  RegisterBandedOps(ops);
  RegisterCrossOps(ops);
  RegisterDecompositionOps(ops);
  RegisterDiagonalOps(ops);
  RegisterEinsumOps(ops);
}

}  // namespace tensord
