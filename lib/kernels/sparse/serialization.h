// A sparse tensor as one dense tensor, the form in which datasets and queues carry it: its indices,
// values and shape, each as a serialized TensorProto or as a variant that holds the tensor.
#ifndef TENSORD_LIB_KERNELS_SPARSE_SERIALIZATION_H_
#define TENSORD_LIB_KERNELS_SPARSE_SERIALIZATION_H_

#include "absl/types/span.h"
#include "tensord/lib/kernels/sparse/sparse_tensor.h"
#include "tensord/platform/status.h"

namespace tensord {

// `form` is string or variant. `parts` fill `batch`, to which the result adds an axis of length 3.
absl::StatusOr<Tensor> SerializeSparse(absl::Span<const SparseTensor> parts, const Shape& batch,
                                       DataType form);

// Stacks all that `serialized` holds along its leading axes. The values must be of `dtype`.
absl::StatusOr<SparseTensor> DeserializeSparse(const Tensor& serialized, DataType dtype);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_SPARSE_SERIALIZATION_H_
