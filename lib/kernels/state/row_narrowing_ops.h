#ifndef TENSORD_LIB_KERNELS_STATE_ROW_NARROWING_OPS_H_
#define TENSORD_LIB_KERNELS_STATE_ROW_NARROWING_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The ops that lib/graph/optimizer/row_narrowing.h puts into graphs.
void RegisterRowNarrowingOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_ROW_NARROWING_OPS_H_
