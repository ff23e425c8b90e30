#ifndef TENSORD_LIB_KERNELS_INPUT_EXAMPLE_DATASET_OPS_H_
#define TENSORD_LIB_KERNELS_INPUT_EXAMPLE_DATASET_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Both versions of ParseExampleDataset.
void RegisterExampleDatasetOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_INPUT_EXAMPLE_DATASET_OPS_H_
