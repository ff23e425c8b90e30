// Turns tensors whose elements are not plain into bytes, and back.
#ifndef TENSORD_RUNTIME_LINK_TENSOR_PACKING_H_
#define TENSORD_RUNTIME_LINK_TENSOR_PACKING_H_

#include "tensord/lib/framework/tensor.h"

namespace tensord {

// A uint8 vector. For strings it holds the size of each as a varint, and then the bytes of all. For
// resources and variants it holds a TensorProto, and so must stay under 2 GiB.
absl::StatusOr<Tensor> PackTensor(const Tensor& value);
// Trusts nothing.
absl::StatusOr<Tensor> UnpackTensor(DataType dtype, const Shape& shape, const Tensor& bytes);

// Whether packing would take long enough to hold up a link.
bool IsSlowToPack(const Tensor& value);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_LINK_TENSOR_PACKING_H_
