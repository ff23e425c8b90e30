// Tensors of random numbers, which equal stock's bit for bit however the work is sharded.
#ifndef TENSORD_LIB_KERNELS_RANDOM_DISTRIBUTIONS_H_
#define TENSORD_LIB_KERNELS_RANDOM_DISTRIBUTIONS_H_

#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/kernels/random/philox.h"
#include "tensord/platform/status.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// In the shape that an op's input `shape` gives.
absl::StatusOr<Tensor> AllocateFromDims(const Tensor& dims, DataType dtype);

// For floating-point tensors: uniform in [0, 1), standard normal, and the same within (-2, 2).
absl::Status FillUniform(ThreadPool& pool, const Philox& philox, Tensor& out);
absl::Status FillNormal(ThreadPool& pool, const Philox& philox, Tensor& out);
absl::Status FillTruncatedNormal(ThreadPool& pool, const Philox& philox, Tensor& out);

// For integers of 32 or 64 bits: any value, or one in [minval, maxval), which are checked.
absl::Status FillBits(ThreadPool& pool, const Philox& philox, Tensor& out);
absl::Status FillBetween(ThreadPool& pool, const Philox& philox, const Tensor& minval,
                         const Tensor& maxval, Tensor& out);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_RANDOM_DISTRIBUTIONS_H_
