#include "tensord/lib/kernels/sparse/sparse_ops.h"

#include "tensord/lib/kernels/sparse/count_ops.h"
#include "tensord/lib/kernels/sparse/elementwise_ops.h"
#include "tensord/lib/kernels/sparse/fill_empty_rows_ops.h"
#include "tensord/lib/kernels/sparse/matmul_ops.h"
#include "tensord/lib/kernels/sparse/rearrange_ops.h"
#include "tensord/lib/kernels/sparse/reduction_ops.h"
#include "tensord/lib/kernels/sparse/serialization_ops.h"
#include "tensord/lib/kernels/sparse/set_ops.h"
#include "tensord/lib/kernels/sparse/slice_ops.h"
#include "tensord/lib/kernels/sparse/tensors_map_ops.h"

namespace tensord {

void RegisterSparseOps(OpRegistry& ops) {
  RegisterCountOps(ops);
  RegisterFillEmptyRowsOps(ops);
  RegisterSetOps(ops);
  RegisterSparseElementwiseOps(ops);
  RegisterSparseMatMulOps(ops);
  RegisterSparseRearrangeOps(ops);
  RegisterSparseReductionOps(ops);
  RegisterSparseSerializationOps(ops);
  RegisterSparseSliceOps(ops);
  RegisterSparseTensorsMapOps(ops);
}

}  // namespace tensord
