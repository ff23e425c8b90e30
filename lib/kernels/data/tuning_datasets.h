#ifndef TENSORD_LIB_KERNELS_DATA_TUNING_DATASETS_H_
#define TENSORD_LIB_KERNELS_DATA_TUNING_DATASETS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Datasets that change when elements are made, but not which: prefetch, sleep and options.
void RegisterTuningDatasets(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_TUNING_DATASETS_H_
