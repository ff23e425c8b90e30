#ifndef TENSORD_LIB_KERNELS_DATA_COMBINING_DATASETS_H_
#define TENSORD_LIB_KERNELS_DATA_COMBINING_DATASETS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Datasets that read several others: zip, concatenate and choose_from_datasets.
void RegisterCombiningDatasets(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_COMBINING_DATASETS_H_
