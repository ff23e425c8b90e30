#ifndef TENSORD_LIB_KERNELS_DATA_SEQUENCE_DATASETS_H_
#define TENSORD_LIB_KERNELS_DATA_SEQUENCE_DATASETS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Datasets that pick elements by position: take, skip, shard, repeat, ignore_errors and the like.
void RegisterSequenceDatasets(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_SEQUENCE_DATASETS_H_
