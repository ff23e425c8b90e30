#include "tensord/lib/kernels/array/slice_ops.h"

#include <cstdint>

#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/array/layout.h"
#include "tensord/lib/kernels/array/strided_slice.h"
#include "tensord/lib/kernels/array/writable_input.h"

namespace tensord {
namespace {

struct Slice {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input, const Tensor& begin,
                                    const Tensor& size) const {
    if (begin.shape() != Shape{input.rank()} || size.shape() != begin.shape()) {
      return InvalidArgument("Expected begin and size to be vectors of size ", input.rank(),
                             ", but got shapes ", begin.shape(), " and ", size.shape());
    }
    Layout layout(input.shape());
    for (int axis = 0; axis < input.rank(); ++axis) {
      const int64_t dim = input.dim(axis);
      const int64_t first = Integers(begin)[axis];
      if (first < 0 || first > dim) {
        return InvalidArgument("Expected begin[", axis, "] in [0, ", dim, "], but got ", first);
      }
      const int64_t count = Integers(size)[axis];
      if (count < -1 || count > dim - first) {
        return InvalidArgument("Expected size[", axis, "] in [0, ", dim - first, "], but got ",
                               count);
      }
      layout.Slice(axis, first, count == -1 ? dim - first : count);
    }
    return Extract(context, input, layout);
  }
};

struct StridedSlice {
  explicit StridedSlice(const Attrs& attrs) : slicer(attrs) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    ASSIGN_OR_RETURN(const Layout slice, slicer.Resolve(context, input.shape()));
    return Extract(context, input, slice);
  }

  StridedSlicer slicer;
};

struct StridedSliceGrad {
  explicit StridedSliceGrad(const Attrs& attrs) : slicer(attrs) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& dims) const {
    RETURN_IF_ERROR(CheckVector(dims, "shape"));
    ASSIGN_OR_RETURN(const Shape shape, ReadDims(dims, "shape"));
    const Tensor& gradient = context.input(4);
    ASSIGN_OR_RETURN(Tensor result, Tensor::Zeros(gradient.dtype(), shape));
    ASSIGN_OR_RETURN(const Layout slice, slicer.Resolve(context, shape));
    if (gradient.shape() != slice.shape()) {
      return InvalidArgument("shape of dy was ", gradient.shape(), " instead of ", slice.shape());
    }
    CopyStrided(context.pool(), gradient, Layout(gradient.shape()), result, slice);
    return result;
  }

  StridedSlicer slicer;
};

struct TensorStridedSliceUpdate {
  explicit TensorStridedSliceUpdate(const Attrs& attrs) : slicer(attrs) {}

  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(Tensor result, WritableInput(context, 0));
    RETURN_IF_ERROR(slicer.Assign(context, context.input(4), result));
    return result;
  }

  StridedSlicer slicer;
};

}  // namespace

void RegisterSliceOps(OpRegistry& ops) {
  ops.Add<Slice>("Slice").Add<StridedSlice>("StridedSlice");
  ops.Add<StridedSliceGrad>("StridedSliceGrad");
  ops.Add<TensorStridedSliceUpdate>("TensorStridedSliceUpdate");
}

}  // namespace tensord
