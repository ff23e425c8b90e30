#include "tensord/lib/kernels/state/state_ops.h"

#include "tensord/lib/kernels/state/accumulator_ops.h"
#include "tensord/lib/kernels/state/assign_ops.h"
#include "tensord/lib/kernels/state/mutex_ops.h"
#include "tensord/lib/kernels/state/optimizer_ops.h"
#include "tensord/lib/kernels/state/queue_ops.h"
#include "tensord/lib/kernels/state/row_narrowing_ops.h"
#include "tensord/lib/kernels/state/scatter_ops.h"
#include "tensord/lib/kernels/state/sdca_ops.h"
#include "tensord/lib/kernels/state/staging_ops.h"
#include "tensord/lib/kernels/state/table_update_op.h"
#include "tensord/lib/kernels/state/tensor_scatter_ops.h"
#include "tensord/lib/kernels/state/variable_ops.h"

namespace tensord {

void RegisterStateOps(OpRegistry& ops) {
  RegisterAccumulatorOps(ops);
  RegisterAssignOps(ops);
  RegisterMutexOps(ops);
  RegisterOptimizerOps(ops);
  RegisterQueueOps(ops);
  RegisterRowNarrowingOps(ops);
  RegisterScatterOps(ops);
  RegisterSdcaOps(ops);
  RegisterStagingOps(ops);
  RegisterTableUpdateOp(ops);
  RegisterTensorScatterOps(ops);
  RegisterVariableOps(ops);
}

}  // namespace tensord
