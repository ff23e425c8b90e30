#ifndef TENSORD_LIB_KERNELS_DATA_DATASET_OPS_H_
#define TENSORD_LIB_KERNELS_DATA_DATASET_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Ops that take a whole dataset: to reduce it, to describe it, or to write it as a graph.
void RegisterDatasetOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_DATASET_OPS_H_
