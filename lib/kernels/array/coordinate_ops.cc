#include "tensord/lib/kernels/array/coordinate_ops.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>

#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/array/layout.h"
#include "tensord/lib/kernels/sparse/sparse_tensor.h"

namespace tensord {
namespace {

absl::StatusOr<Tensor> NonZeroMask(const Tensor& input) {
  if (input.dtype() == DataType::kBool) return input;
  ASSIGN_OR_RETURN(Tensor mask, Tensor::Allocate(DataType::kBool, input.shape()));
  RETURN_IF_ERROR(VisitType(kPlainTypes, input.dtype(), [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    std::transform(input.span<T>().begin(), input.span<T>().end(), mask.mutable_data<bool>(),
                   [](T value) { return value != T(0); });
  }));
  return mask;
}

// Each position is written and then kept or not, since a branch on the flag is unpredictable.
void ListInVector(const bool* flag, int64_t* next, const int64_t* end) {
  for (int64_t i = 0; next != end; ++i) {
    *next = i;
    next += static_cast<int>(flag[i]);
  }
}

void ListInMatrix(const bool* flag, int64_t row_length, int64_t* next, const int64_t* end) {
  for (int64_t row = 0, column = 0; next != end; ++flag) {
    next[0] = row;
    next[1] = column;
    next += int64_t{2} * static_cast<int>(*flag);
    const bool ends_row = ++column == row_length;
    row += static_cast<int>(ends_row);
    column = ends_row ? 0 : column;
  }
}

struct Where {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    ASSIGN_OR_RETURN(const Tensor mask, NonZeroMask(input));
    const bool* flag = mask.data<bool>();
    const int64_t count = std::count(flag, flag + mask.num_elements(), true);
    const int rank = input.rank();
    ASSIGN_OR_RETURN(Tensor result, context.Allocate(DataType::kInt64, {count, rank}));
    auto* next = result.mutable_data<int64_t>();
    const int64_t* const end = next + result.num_elements();
    if (rank == 1) ListInVector(flag, next, end);
    if (rank == 2) ListInMatrix(flag, input.dim(1), next, end);
    if (rank <= 2) return result;
    Shape position = input.shape();
    for (int axis = 0; axis < rank; ++axis) position[axis] = 0;
    while (next != end) {
      const int64_t row_length = input.dim(rank - 1);
      for (int64_t column = 0; column < row_length && next != end; ++column) {
        for (int axis = 0; axis < rank - 1; ++axis) next[axis] = position[axis];
        next[rank - 1] = column;
        next += int64_t{rank} * *flag++;
      }
      for (int axis = rank - 2; axis >= 0 && ++position[axis] == input.dim(axis); --axis) {
        position[axis] = 0;
      }
    }
    return result;
  }
};

struct UnravelIndex {
  absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& indices,
                                    const Tensor& dims) const {
    if (indices.rank() > 1 || indices.num_elements() == 0) {
      return InvalidArgument("The indices can only be a scalar or a vector that is not empty, got ",
                             indices.shape());
    }
    RETURN_IF_ERROR(CheckVector(dims, "dims"));
    ASSIGN_OR_RETURN(const Shape shape, ReadDims(dims, "dims"));
    const int64_t size = shape.num_elements();
    if (size == 0) return InvalidArgument("Input dims cannot contain a dim of zero: ", shape);
    if (size < 0 ||
        (dims.dtype() == DataType::kInt32 && size > std::numeric_limits<int32_t>::max())) {
      const bool is_negative = std::any_of(shape.dims().begin(), shape.dims().end(),
                                           [](int64_t dim) { return dim < 0; });
      return InvalidArgument(is_negative ? "Input dims cannot be negative: "
                                         : "Input dims product is causing integer overflow: ",
                             shape);
    }
    Shape result_shape = indices.shape();
    result_shape.Insert(0, shape.rank());
    ASSIGN_OR_RETURN(Tensor coordinates, Tensor::Allocate(DataType::kInt64, result_shape));
    const Integers flat(indices);
    for (int64_t i = 0; i < flat.size(); ++i) {
      int64_t rest = flat[i];
      if (!InRange(rest, size)) {
        return InvalidArgument("index is out of bound as with dims: ", rest, " in ", shape);
      }
      for (int axis = shape.rank() - 1; axis >= 0; rest /= shape[axis--]) {
        coordinates.mutable_data<int64_t>()[axis * flat.size() + i] = rest % shape[axis];
      }
    }
    return MakeIntegers(dims.dtype(), result_shape, coordinates.span<int64_t>());
  }
};

struct SparseToDense {
  explicit SparseToDense(const Attrs& attrs) : validate(attrs.Bool("validate_indices")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& indices, const Tensor& dims,
                                    const Tensor& values, const Tensor& fill) const {
    const int64_t count = indices.rank() > 0 ? indices.dim(0) : 1;
    const int64_t rank = indices.rank() > 1 ? indices.dim(1) : 1;
    if (indices.rank() > 2 || dims.shape() != Shape{rank}) {
      return InvalidArgument("output_shape must be rank 1, with a number for each column of ",
                             "sparse_indices; got shapes ", dims.shape(), " and ", indices.shape());
    }
    if (values.rank() > 0 && values.shape() != Shape{count}) {
      return InvalidArgument("sparse_values has incorrect shape ", values.shape(),
                             ", should be [] or [", count, "]");
    }
    if (fill.rank() > 0) return InvalidArgument("default_value should be a scalar");
    ASSIGN_OR_RETURN(const Shape shape, ReadDims(dims, "output_shape"));
    ASSIGN_OR_RETURN(Tensor result, Filled(context, shape, fill));
    ASSIGN_OR_RETURN(Tensor each, values.rank() > 0 ? values : Filled(context, {count}, values));
    ASSIGN_OR_RETURN(const SparseTensor sparse,
                     SparseTensor::Make(indices.Reshaped({count, rank}), std::move(each), shape));
    if (validate) RETURN_IF_ERROR(sparse.CheckCanonical());
    RETURN_IF_ERROR(sparse.WriteTo(result));
    return result;
  }

  bool validate;
};

}  // namespace

void RegisterCoordinateOps(OpRegistry& ops) {
  ops.Add<Where>("Where", kPlainTypes).Add<SparseToDense>("SparseToDense");
  ops.Add<UnravelIndex>("UnravelIndex");
}

}  // namespace tensord
