#ifndef TENSORD_LIB_KERNELS_DATA_GLOBAL_SHUFFLE_DATASET_H_
#define TENSORD_LIB_KERNELS_DATA_GLOBAL_SHUFFLE_DATASET_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// A permutation of a whole dataset, read by random access.
void RegisterGlobalShuffleDataset(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_GLOBAL_SHUFFLE_DATASET_H_
