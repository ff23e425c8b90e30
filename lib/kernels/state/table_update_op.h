#ifndef TENSORD_LIB_KERNELS_STATE_TABLE_UPDATE_OP_H_
#define TENSORD_LIB_KERNELS_STATE_TABLE_UPDATE_OP_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// _UpdateTables, which lib/graph/optimizer/table_updates.h puts into graphs. It applies a
// TableFormula in one pass, or to the rows that have a gradient if the others would not change. It
// outputs false, and has changed nothing, if its inputs do not fit or the rows are too many to pay.
void RegisterTableUpdateOp(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_TABLE_UPDATE_OP_H_
