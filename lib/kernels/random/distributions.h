// Tensors of random numbers, which equal stock's bit for bit however the work is sharded.
#ifndef TENSORD_LIB_KERNELS_RANDOM_DISTRIBUTIONS_H_
#define TENSORD_LIB_KERNELS_RANDOM_DISTRIBUTIONS_H_

#include <cstdint>

#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/kernels/random/philox.h"
#include "tensord/platform/status.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// For floating-point tensors: uniform in [0, 1), standard normal, and the same within (-2, 2).
absl::Status FillUniform(ThreadPool& pool, const Philox& philox, Tensor& out);
absl::Status FillNormal(ThreadPool& pool, const Philox& philox, Tensor& out);
absl::Status FillTruncatedNormal(ThreadPool& pool, const Philox& philox, Tensor& out);

// For integers of 32 or 64 bits: any value, or one of the `range` > 0 values that start at `low`.
absl::Status FillBits(ThreadPool& pool, const Philox& philox, Tensor& out);
absl::Status FillIntegers(ThreadPool& pool, const Philox& philox, uint64_t low, uint64_t range,
                          Tensor& out);

// Uniform in [0, 1), from two successive words.
double UniformDouble(uint32_t first, uint32_t second);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_RANDOM_DISTRIBUTIONS_H_
