// What gradients need of lists, optionals and ragged tensors: zeros and sums, item by item.
#ifndef TENSORD_LIB_KERNELS_LISTS_VARIANT_ARITHMETIC_H_
#define TENSORD_LIB_KERNELS_LISTS_VARIANT_ARITHMETIC_H_

#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// For a tensor of any type.
absl::StatusOr<Tensor> ZerosLike(const Tensor& tensor);

// The sum of two numeric or variant tensors of one shape. One that has no value counts as zeros.
absl::StatusOr<Tensor> AddItems(ThreadPool& pool, const Tensor& a, const Tensor& b);

// The sum of two variant tensors of one shape, as AddN takes it. An unset item counts as zeros.
absl::StatusOr<Tensor> AddVariants(ThreadPool& pool, const Tensor& a, const Tensor& b);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_LISTS_VARIANT_ARITHMETIC_H_
