#ifndef TENSORD_LIB_KERNELS_INPUT_SQL_DATASET_H_
#define TENSORD_LIB_KERNELS_INPUT_SQL_DATASET_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// The rows of a query of an SQLite database.
void RegisterSqlDataset(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_INPUT_SQL_DATASET_H_
