#include "tensord/lib/kernels/sparse/sparse_tensor.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tensord/lib/kernels/array/gather.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/array/row_copier.h"

namespace tensord {
namespace {

absl::Status CheckRank(const Tensor& part, int rank, const char* name) {
  if (part.rank() == rank) return absl::OkStatus();
  return InvalidArgument("Sparse ", name, " must be rank ", rank, " but is rank ", part.rank(),
                         ". Input ", name, " should be a ", rank == 1 ? "vector" : "matrix",
                         " but received shape ", part.shape());
}

absl::StatusOr<Tensor> ToInt64(const Tensor& indices) {
  if (indices.dtype() == DataType::kInt64) return indices;
  if (indices.dtype() != DataType::kInt32) return UnsupportedType(indices.dtype());
  ASSIGN_OR_RETURN(Tensor wide, Tensor::Allocate(DataType::kInt64, indices.shape()));
  std::copy_n(indices.data<int32_t>(), indices.num_elements(), wide.mutable_data<int64_t>());
  return wide;
}

}  // namespace

absl::StatusOr<SparseTensor> SparseTensor::Make(const Tensor& indices, Tensor values,
                                                const Tensor& dense_shape) {
  RETURN_IF_ERROR(CheckRank(dense_shape, 1, "shape"));
  if (!TypeSet(kIndexTypes).contains(dense_shape.dtype())) {
    return UnsupportedType(dense_shape.dtype());
  }
  ASSIGN_OR_RETURN(Shape shape, ReadDims(dense_shape, "The sparse shape"));
  return Make(indices, std::move(values), std::move(shape));
}

absl::StatusOr<SparseTensor> SparseTensor::Make(const Tensor& indices, Tensor values, Shape shape) {
  RETURN_IF_ERROR(CheckRank(indices, 2, "indices"));
  RETURN_IF_ERROR(CheckRank(values, 1, "values"));
  if (indices.dim(0) != values.dim(0)) {
    return InvalidArgument("Number of elements in indices (", indices.dim(0), ") and values (",
                           values.dim(0), ") do not match");
  }
  if (indices.dim(1) != shape.rank()) {
    return InvalidArgument("Index rank (", indices.dim(1), ") and shape rank (", shape.rank(),
                           ") do not match");
  }
  ASSIGN_OR_RETURN(Tensor wide, ToInt64(indices));
  return SparseTensor(std::move(wide), std::move(values), std::move(shape));
}

absl::StatusOr<SparseTensor> SparseTensor::FromInputs(const Context& context, int first) {
  return Make(context.input(first), context.input(first + 1), context.input(first + 2));
}

absl::StatusOr<SparseTensor> SparseTensor::Allocate(DataType dtype, int64_t size, Shape shape) {
  ASSIGN_OR_RETURN(Tensor indices, Tensor::Allocate(DataType::kInt64, {size, shape.rank()}));
  ASSIGN_OR_RETURN(Tensor values, Tensor::Allocate(dtype, {size}));
  return SparseTensor(std::move(indices), std::move(values), std::move(shape));
}

absl::Status SparseTensor::CheckDenseSize() const {
  if (shape_.num_elements() >= 0) return absl::OkStatus();
  const auto dims = shape_.dims();
  if (std::any_of(dims.begin(), dims.end(), [](int64_t dim) { return dim < 0; })) {
    return InvalidArgument("The dense shape ", shape_, " must not have a negative dimension");
  }
  return InvalidArgument("Encountered overflow when multiplying the dense shape ", shape_);
}

absl::Status SparseTensor::CheckBounds() const {
  for (int axis = 0; axis < rank(); ++axis) {
    const int64_t limit = std::max<int64_t>(shape_[axis], 0);
    for (int64_t entry = 0; entry < size_; ++entry) {
      if (InRange(index(entry)[axis], limit)) continue;
      return InvalidArgument(Describe(entry), " is out of bounds: need 0 <= index < ", shape_);
    }
  }
  return absl::OkStatus();
}

absl::Status SparseTensor::CheckCanonical() const {
  RETURN_IF_ERROR(CheckDenseSize());
  RETURN_IF_ERROR(CheckBounds());
  for (int64_t entry = 1; entry < size_; ++entry) {
    const int order = CompareIndices(index(entry - 1), index(entry), rank());
    if (order == 0) return InvalidArgument(Describe(entry), " is repeated");
    if (order > 0) {
      return InvalidArgument(Describe(entry), " is out of order; tf.sparse.reorder sorts indices");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<SparseTensor> SparseTensor::Pick(Context& context, const Tensor& entries) const {
  ASSIGN_OR_RETURN(Tensor indices, Gather(context, indices_, entries, 0, 0));
  ASSIGN_OR_RETURN(Tensor values, Gather(context, values_, entries, 0, 0));
  return SparseTensor(std::move(indices), std::move(values), shape_);
}

absl::StatusOr<SparseTensor> SparseTensor::Sorted(Context& context) const {
  const auto precedes = [this](int64_t a, int64_t b) {
    return CompareIndices(index(a), index(b), rank()) < 0;
  };
  int64_t sorted = 1;
  while (sorted < size_ && !precedes(sorted, sorted - 1)) ++sorted;
  if (sorted >= size_) return *this;
  ASSIGN_OR_RETURN(Tensor order, Tensor::Allocate(DataType::kInt64, {size_}));
  const absl::Span<int64_t> entries = order.mutable_span<int64_t>();
  std::iota(entries.begin(), entries.end(), 0);
  std::stable_sort(entries.begin(), entries.end(), precedes);
  return Pick(context, order);
}

absl::Status SparseTensor::WriteTo(Tensor& dense) const {
  RETURN_IF_ERROR(CheckBounds());
  const RowCopier copy(dense.dtype(), 1);
  const absl::Span<const int64_t> dims = shape_.dims();
  const int64_t* index = indices_.data<int64_t>();
  for (int64_t entry = 0; entry < size_; ++entry, index += dims.size()) {
    copy(values_.data(), entry, dense.mutable_data(), FlattenIndex(index, dims));
  }
  return absl::OkStatus();
}

void SparseTensor::SetOutputs(Context& context) const {
  context.set_output(0, indices_);
  context.set_output(1, values_);
  context.set_output(2, dense_shape());
}

std::string SparseTensor::Describe(int64_t entry) const {
  return absl::StrCat("indices[", entry, "] = [",
                      absl::StrJoin(index(entry), index(entry) + rank(), ","), "]");
}

}  // namespace tensord
