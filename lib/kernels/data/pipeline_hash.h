#ifndef TENSORD_LIB_KERNELS_DATA_PIPELINE_HASH_H_
#define TENSORD_LIB_KERNELS_DATA_PIPELINE_HASH_H_

#include <cstdint>

#include "tensord/lib/framework/op_registry.h"
#include "tensord/lib/kernels/data/dataset.h"

namespace tensord {

// Hashes of a dataset's graph. Names, the seeds of shuffles and what captured resources hold do
// not count.
struct PipelineHash {
  // As TensorFlow computes it, so that each finds the other's snapshots.
  uint64_t fingerprint = 0;
  // The fingerprint passes over the edges to a node that it has met already, so it is the same for
  // x + (x - f(x)) and x + (f(x) - x). This covers them.
  uint64_t other_edges = 0;
};

// May block.
absl::StatusOr<PipelineHash> HashPipeline(const Device& device, const OpRegistry& ops,
                                          const Dataset& dataset);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_PIPELINE_HASH_H_
