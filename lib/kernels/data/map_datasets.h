#ifndef TENSORD_LIB_KERNELS_DATA_MAP_DATASETS_H_
#define TENSORD_LIB_KERNELS_DATA_MAP_DATASETS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Datasets that call a function on each element: map, filter, take_while and scan.
void RegisterMapDatasets(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_MAP_DATASETS_H_
