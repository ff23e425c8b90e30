// Between a batch of sparse tensors and the one tensor that has them along its leading axes.
#ifndef TENSORD_LIB_KERNELS_SPARSE_BATCHING_H_
#define TENSORD_LIB_KERNELS_SPARSE_BATCHING_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/kernels/sparse/sparse_tensor.h"
#include "tensord/platform/status.h"

namespace tensord {

// `parts` fill `batch` in row-major order, and there is at least one. They must have values of
// `dtype` and one rank; each of the other axes becomes as long as it is in any of them.
absl::StatusOr<SparseTensor> StackSparse(absl::Span<const SparseTensor> parts, const Shape& batch,
                                         DataType dtype);

// One tensor for each position of the first axis. Fails unless `batch` is canonical and has more
// axes. The parts have elements of their own.
absl::StatusOr<std::vector<SparseTensor>> UnstackSparse(const SparseTensor& batch);

// Empty rows cost the client nothing, but each becomes objects on the heap, where a lack of memory
// ends the process. RESOURCE_EXHAUSTED if that many might not fit.
absl::Status CheckRoomForParts(int64_t count);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_SPARSE_BATCHING_H_
