#ifndef TENSORD_LIB_KERNELS_MATH_CAST_H_
#define TENSORD_LIB_KERNELS_MATH_CAST_H_

#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// Converts between any two of kPlainTypes, and those of coded_types.h, as the Cast op does; other
// pairs are UNIMPLEMENTED. A tensor that has the type already is shared, not copied. Integers wrap
// around, floats round to nearest, and complex numbers lose their imaginary part.
absl::StatusOr<Tensor> CastTensor(const Tensor& tensor, DataType dtype, ThreadPool& pool);

// The same, but a float that loses precision is rounded toward zero. As in stock, bfloat16 is
// truncated from float only.
absl::StatusOr<Tensor> CastTensorTruncating(const Tensor& tensor, DataType dtype, ThreadPool& pool);

// OK if CastTensor can convert `from` to `to`.
absl::Status CheckCast(DataType from, DataType to);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_CAST_H_
