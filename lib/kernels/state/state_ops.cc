#include "tensord/lib/kernels/state/state_ops.h"

#include "tensord/lib/kernels/state/accumulator_ops.h"
#include "tensord/lib/kernels/state/assign_ops.h"
#include "tensord/lib/kernels/state/mutex_ops.h"
#include "tensord/lib/kernels/state/optimizer_ops.h"
#include "tensord/lib/kernels/state/queue_ops.h"
#include "tensord/lib/kernels/state/scatter_ops.h"
#include "tensord/lib/kernels/state/staging_ops.h"
#include "tensord/lib/kernels/state/tensor_scatter_ops.h"
#include "tensord/lib/kernels/state/variable_ops.h"

namespace tensord {

void RegisterStateOps(OpRegistry& ops) {
  RegisterVariableOps(ops);
  RegisterAssignOps(ops);
  RegisterScatterOps(ops);
  RegisterOptimizerOps(ops);
  RegisterQueueOps(ops);
  RegisterMutexOps(ops);
  RegisterTensorScatterOps(ops);
  RegisterAccumulatorOps(ops);
  RegisterStagingOps(ops);
}

}  // namespace tensord
