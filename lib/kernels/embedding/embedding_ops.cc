#include "tensord/lib/kernels/embedding/embedding_ops.h"

#include "tensord/lib/kernels/embedding/distinct_id_ops.h"
#include "tensord/lib/kernels/embedding/pooling_plan_ops.h"
#include "tensord/lib/kernels/embedding/row_sum_ops.h"
#include "tensord/lib/kernels/embedding/safe_lookup_ops.h"

namespace tensord {

void RegisterEmbeddingOps(OpRegistry& ops) {
  RegisterDistinctIdOps(ops);
  RegisterPoolingPlanOps(ops);
  RegisterRowSumOps(ops);
  RegisterSafeLookupOps(ops);
}

}  // namespace tensord
