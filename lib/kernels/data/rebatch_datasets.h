#ifndef TENSORD_LIB_KERNELS_DATA_REBATCH_DATASETS_H_
#define TENSORD_LIB_KERNELS_DATA_REBATCH_DATASETS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Datasets that cut batches up: unbatch and rebatch.
void RegisterRebatchDatasets(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_REBATCH_DATASETS_H_
