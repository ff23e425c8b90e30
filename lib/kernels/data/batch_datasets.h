#ifndef TENSORD_LIB_KERNELS_DATA_BATCH_DATASETS_H_
#define TENSORD_LIB_KERNELS_DATA_BATCH_DATASETS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Datasets that stack elements into batches.
void RegisterBatchDatasets(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_BATCH_DATASETS_H_
