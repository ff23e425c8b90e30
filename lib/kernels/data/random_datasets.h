#ifndef TENSORD_LIB_KERNELS_DATA_RANDOM_DATASETS_H_
#define TENSORD_LIB_KERNELS_DATA_RANDOM_DATASETS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Shuffles and random numbers, which are TensorFlow's for the same seeds.
void RegisterRandomDatasets(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_RANDOM_DATASETS_H_
