#ifndef TENSORD_LIB_KERNELS_EMBEDDING_ROW_SUM_OPS_H_
#define TENSORD_LIB_KERNELS_EMBEDDING_ROW_SUM_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Weighted sums of the rows of a tensor, or of tables, without a copy of those rows.
void RegisterRowSumOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_EMBEDDING_ROW_SUM_OPS_H_
