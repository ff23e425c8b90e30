#include "tensord/lib/kernels/math/broadcast_ops.h"

#include <cstdint>
#include <utility>

#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/broadcast.h"

namespace tensord {
namespace {

absl::StatusOr<Shape> ReadShape(const Tensor& tensor, const char* what) {
  RETURN_IF_ERROR(CheckVector(tensor, what));
  return ReadDims(tensor, what);
}

absl::StatusOr<Tensor> AsVector(DataType dtype, const Shape& numbers) {
  return MakeIntegers(dtype, Shape{numbers.rank()}, numbers.dims());
}

struct BroadcastArgs {
  absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& s0,
                                    const Tensor& s1) const {
    ASSIGN_OR_RETURN(const Shape a, ReadShape(s0, "s0"));
    ASSIGN_OR_RETURN(const Shape b, ReadShape(s1, "s1"));
    ASSIGN_OR_RETURN(const Shape result, BroadcastShapes(a, b));
    return AsVector(s0.dtype(), result);
  }
};

// The axes of the result over which the gradient of each operand is summed.
struct BroadcastGradientArgs {
  absl::Status operator()(Context& context, const Tensor& s0, const Tensor& s1) const {
    ASSIGN_OR_RETURN(const Shape a, ReadShape(s0, "s0"));
    ASSIGN_OR_RETURN(const Shape b, ReadShape(s1, "s1"));
    ASSIGN_OR_RETURN(const Shape result, BroadcastShapes(a, b));
    // Unless the shapes are equal, stock lists every axis of length 1, stretched or not.
    const int listed_rank = a == b ? 0 : result.rank();
    for (const int output : {0, 1}) {
      const Shape& operand = output == 0 ? a : b;
      const int missing = result.rank() - operand.rank();
      Shape axes;
      for (int axis = 0; axis < listed_rank; ++axis) {
        if (axis < missing || operand[axis - missing] == 1) axes.Append(axis);
      }
      ASSIGN_OR_RETURN(Tensor vector, AsVector(s0.dtype(), axes));
      context.set_output(output, std::move(vector));
    }
    return absl::OkStatus();
  }
};

}  // namespace

void RegisterBroadcastOps(OpRegistry& ops) {
  ops.Add<BroadcastArgs>("BroadcastArgs").Add<BroadcastGradientArgs>("BroadcastGradientArgs");
}

}  // namespace tensord
