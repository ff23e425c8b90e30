#include "tensord/lib/kernels/growing/growing_ops.h"

#include "tensord/lib/kernels/growing/checkpoint_ops.h"
#include "tensord/lib/kernels/growing/row_ops.h"
#include "tensord/lib/kernels/growing/table_state.h"

namespace tensord {

void RegisterGrowingOps(OpRegistry& ops) {
  RegisterGrowingRowOps(ops);
  RegisterGrowingCheckpointOps(ops);
  RegisterGrowingTableCodec();
}

}  // namespace tensord
