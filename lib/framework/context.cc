#include "tensord/lib/framework/context.h"

namespace tensord {

absl::StatusOr<Tensor> Context::ReuseOrAllocate(std::initializer_list<int> inputs, DataType dtype,
                                                const Shape& shape) const {
  for (const int index : inputs) {
    const Tensor& candidate = inputs_[index];
    if (candidate.dtype() != dtype || !candidate.IsSoleOwner()) continue;
    if (candidate.shape() == shape) return candidate;
    if (candidate.num_elements() == shape.num_elements()) return candidate.Reshaped(shape);
  }
  return Tensor::Allocate(dtype, shape);
}

}  // namespace tensord
