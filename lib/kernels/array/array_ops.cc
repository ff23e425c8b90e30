#include "tensord/lib/kernels/array/array_ops.h"

#include "tensord/lib/kernels/array/block_ops.h"
#include "tensord/lib/kernels/array/concat_ops.h"
#include "tensord/lib/kernels/array/coordinate_ops.h"
#include "tensord/lib/kernels/array/fill_ops.h"
#include "tensord/lib/kernels/array/gather_ops.h"
#include "tensord/lib/kernels/array/graph_ops.h"
#include "tensord/lib/kernels/array/logging_ops.h"
#include "tensord/lib/kernels/array/optional_ops.h"
#include "tensord/lib/kernels/array/pad_ops.h"
#include "tensord/lib/kernels/array/parallel_concat_ops.h"
#include "tensord/lib/kernels/array/partition_ops.h"
#include "tensord/lib/kernels/array/patch_ops.h"
#include "tensord/lib/kernels/array/rearrange_ops.h"
#include "tensord/lib/kernels/array/shape_ops.h"
#include "tensord/lib/kernels/array/slice_ops.h"
#include "tensord/lib/kernels/array/unique_ops.h"

namespace tensord {

void RegisterArrayOps(OpRegistry& ops) {
  RegisterBlockOps(ops);
  RegisterConcatOps(ops);
  RegisterCoordinateOps(ops);
  RegisterFillOps(ops);
  RegisterGatherOps(ops);
  RegisterGraphOps(ops);
  RegisterLoggingOps(ops);
  RegisterOptionalOps(ops);
  RegisterPadOps(ops);
  RegisterParallelConcatOps(ops);
  RegisterPartitionOps(ops);
  RegisterPatchOps(ops);
  RegisterRearrangeOps(ops);
  RegisterShapeOps(ops);
  RegisterSliceOps(ops);
  RegisterUniqueOps(ops);
}

}  // namespace tensord
