#include "tensord/lib/kernels/array/integers.h"

#include <algorithm>
#include <utility>

namespace tensord {

int64_t Integers::Narrow(int64_t i) const {
  int64_t value = 0;
  VisitType(kIntegerTypes, dtype_, [&](auto tag) {
    value = static_cast<int64_t>(static_cast<const TypeOf<decltype(tag)>*>(data_)[i]);
  }).IgnoreError();
  return value;
}

absl::Status CheckScalar(const Tensor& tensor, const char* what) {
  if (tensor.rank() == 0) return absl::OkStatus();
  return InvalidArgument(what, " must be a scalar, but has shape ", tensor.shape());
}

absl::Status CheckVector(const Tensor& tensor, const char* what) {
  if (tensor.rank() == 1) return absl::OkStatus();
  return InvalidArgument(what, " must be a vector, but has shape ", tensor.shape());
}

absl::StatusOr<int64_t> ReadScalar(const Tensor& tensor, const char* what) {
  RETURN_IF_ERROR(CheckScalar(tensor, what));
  return Integers(tensor)[0];
}

absl::StatusOr<Shape> ReadDims(const Tensor& tensor, const char* what) {
  if (tensor.rank() > 1) return CheckVector(tensor, what);
  const Integers values(tensor);
  if (values.size() > Shape::kMaxRank) {
    return InvalidArgument(what, " has too many dimensions: ", values.size());
  }
  Shape dims;
  for (int64_t i = 0; i < values.size(); ++i) dims.Append(values[i]);
  return dims;
}

absl::StatusOr<int> ResolveAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    return InvalidArgument("Axis ", axis, " is out of range. Expected axis in the range [", -rank,
                           ", ", rank, ")");
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

absl::StatusOr<int> ReadAxis(const Tensor& axis, int rank) {
  if (axis.num_elements() != 1) {
    return InvalidArgument("The axis must have exactly one element, but has shape ", axis.shape());
  }
  return ResolveAxis(Integers(axis)[0], rank);
}

absl::StatusOr<Tensor> MakeIntegers(DataType dtype, Shape shape, absl::Span<const int64_t> values) {
  ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(dtype, std::move(shape)));
  if (dtype == DataType::kInt64) {
    std::copy(values.begin(), values.end(), result.mutable_data<int64_t>());
    return result;
  }
  auto* narrow = result.mutable_data<int32_t>();
  for (const int64_t value : values) {
    *narrow = static_cast<int32_t>(value);
    if (*narrow++ != value) return InvalidArgument(value, " does not fit in an int32 output");
  }
  return result;
}

std::string PositionText(const Shape& shape, int64_t element) {
  if (shape.rank() == 0) return "";
  Shape position = shape;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    position[axis] = element % shape[axis];
    element /= shape[axis];
  }
  return position.ToString();
}

}  // namespace tensord
