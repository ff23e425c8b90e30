#ifndef TENSORD_LIB_KERNELS_DATA_CACHE_DATASETS_H_
#define TENSORD_LIB_KERNELS_DATA_CACHE_DATASETS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Caches in memory and in files.
void RegisterCacheDatasets(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_CACHE_DATASETS_H_
