#ifndef TENSORD_LIB_KERNELS_DATA_SOURCE_DATASETS_H_
#define TENSORD_LIB_KERNELS_DATA_SOURCE_DATASETS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Datasets of values in memory: ranges, tensors, slices, and what a generator's functions give.
void RegisterSourceDatasets(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_SOURCE_DATASETS_H_
