#ifndef TENSORD_LIB_KERNELS_SPARSE_FILL_EMPTY_ROWS_OPS_H_
#define TENSORD_LIB_KERNELS_SPARSE_FILL_EMPTY_ROWS_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Gives each empty row of a sparse or ragged tensor one default entry.
void RegisterFillEmptyRowsOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_SPARSE_FILL_EMPTY_ROWS_OPS_H_
