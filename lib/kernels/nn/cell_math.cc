#include "tensord/lib/kernels/nn/cell_math.h"

#include "tensord/lib/kernels/math/activation.h"

namespace tensord {

absl::Status CheckShapes(std::initializer_list<ExpectedShape> expected) {
  for (const auto& [name, tensor, shape] : expected) {
    RETURN_IF_ERROR(CheckRankOf(name, tensor, shape.rank()));
    if (tensor.shape() != shape) {
      return InvalidArgument(name, " must have shape ", shape, ", got ", tensor.shape());
    }
  }
  return absl::OkStatus();
}

absl::Status CheckRankOf(const char* name, const Tensor& tensor, int rank) {
  if (tensor.rank() == rank) return absl::OkStatus();
  return InvalidArgument(name, " must be rank ", rank, " but is rank ", tensor.rank());
}

void ApplySigmoid(Context& context, Tensor values) {
  static const Activation sigmoid = *Activation::Named("Sigmoid");
  sigmoid.Apply(values.mutable_data<float>(), values.num_elements(), context.pool());
}

void ApplyTanh(Context& context, Tensor values) {
  static const Activation tanh = *Activation::Named("Tanh");
  tanh.Apply(values.mutable_data<float>(), values.num_elements(), context.pool());
}

}  // namespace tensord
