#ifndef TENSORD_LIB_KERNELS_INPUT_FILE_DATASET_OPS_H_
#define TENSORD_LIB_KERNELS_INPUT_FILE_DATASET_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Datasets of files: their records, lines, CSV rows and names. Also writing a dataset to one.
void RegisterFileDatasetOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_INPUT_FILE_DATASET_OPS_H_
