#ifndef TENSORD_LIB_KERNELS_DATA_GROUPING_DATASETS_H_
#define TENSORD_LIB_KERNELS_DATA_GROUPING_DATASETS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Datasets that gather elements by position or by key: window, group_by_window and the like.
void RegisterGroupingDatasets(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_GROUPING_DATASETS_H_
