#ifndef TENSORD_LIB_KERNELS_DATA_INTERLEAVE_DATASETS_H_
#define TENSORD_LIB_KERNELS_DATA_INTERLEAVE_DATASETS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Datasets that read the datasets which a function returns: flat_map and interleave.
void RegisterInterleaveDatasets(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_INTERLEAVE_DATASETS_H_
