#include "tensord/lib/kernels/nn/working_form.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "tensord/lib/kernels/array/layout.h"
#include "tensord/lib/kernels/math/cast.h"

namespace tensord {
namespace {

// Rotates the axes after the first, so that the axis `second` follows it.
absl::StatusOr<Tensor> RotateAxes(Context& context, const Tensor& tensor, int second) {
  if (tensor.rank() < 3) return tensor;
  std::vector<int64_t> axes(tensor.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::rotate(axes.begin() + 1, axes.begin() + second, axes.end());
  return Extract(context, tensor, Layout(tensor.shape()).Permute(axes));
}

}  // namespace

DataType WorkingType(DataType dtype) {
  if (dtype == DataType::kDouble) return dtype;
  if (TypeSet(kFloatTypes).contains(dtype)) return DataType::kFloat;
  return TypeSet(kIntegerTypes).contains(dtype) ? DataType::kInt64 : DataType::kComplex128;
}

Shape DataFormat::ToWorking(Shape shape) const {
  if (channels_first_ && shape.rank() >= 3) {
    shape.Append(shape[1]);
    shape.Remove(1);
  }
  return shape;
}

absl::StatusOr<Tensor> DataFormat::ToChannelsLast(Context& context, const Tensor& tensor) const {
  if (!channels_first_) return tensor;
  return RotateAxes(context, tensor, 2);
}

absl::StatusOr<Tensor> DataFormat::ToWorking(Context& context, const Tensor& tensor) const {
  ASSIGN_OR_RETURN(const Tensor channels_last, ToChannelsLast(context, tensor));
  return ToWorkingType(context, channels_last);
}

absl::StatusOr<Tensor> DataFormat::FromWorking(Context& context, const Tensor& tensor,
                                               DataType dtype) const {
  ASSIGN_OR_RETURN(Tensor converted, CastTensor(tensor, dtype, context.pool()));
  if (!channels_first_) return converted;
  return RotateAxes(context, converted, tensor.rank() - 1);
}

absl::StatusOr<Tensor> ToWorkingType(Context& context, const Tensor& tensor) {
  return CastTensor(tensor, WorkingType(tensor.dtype()), context.pool());
}

}  // namespace tensord
