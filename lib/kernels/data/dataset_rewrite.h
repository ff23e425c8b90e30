// New pipelines from old ones.
#ifndef TENSORD_LIB_KERNELS_DATA_DATASET_REWRITE_H_
#define TENSORD_LIB_KERNELS_DATA_DATASET_REWRITE_H_

#include <vector>

#include "tensord/lib/framework/context.h"
#include "tensord/lib/kernels/data/dataset.h"

namespace tensord {

// Runs `node`, which is the dataset's own or like it, on the dataset's inputs with other sources.
absl::StatusOr<DatasetPtr> RemakeDataset(const Context& context, const Dataset& dataset,
                                         const tensorflow::NodeDef& node,
                                         const std::vector<DatasetPtr>& sources);

// The dataset in `variant`, as it is to be read. TensorFlow gives each use of a graph-mode shuffle
// seeds of its own, so that zip(d, d) pairs like with like.
absl::StatusOr<DatasetPtr> DatasetToRead(const Context& context, const Tensor& variant);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_DATASET_REWRITE_H_
