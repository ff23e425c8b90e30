#include "tensord/lib/kernels/array/pad.h"

#include <cstdint>

#include "tensord/lib/kernels/array/integers.h"

namespace tensord {

absl::StatusOr<Margins> Margins::Read(const Tensor& pairs, int rank, int first_axis, int count) {
  if (pairs.shape() != Shape{count, 2}) {
    return InvalidArgument("Paddings must have shape [", count, ",2], got ", pairs.shape());
  }
  const Integers sizes(pairs);
  Margins margins;
  for (int64_t row = -first_axis; row < rank - first_axis; ++row) {
    const int64_t before = InRange(row, count) ? sizes[2 * row] : 0;
    const int64_t after = InRange(row, count) ? sizes[2 * row + 1] : 0;
    if (before < 0 || after < 0) {
      return InvalidArgument("Paddings must be non-negative: ", before, " ", after);
    }
    margins.before.Append(before);
    margins.after.Append(after);
  }
  return margins;
}

absl::StatusOr<Shape> Margins::Around(const Shape& interior) const {
  Shape padded = interior;
  bool overflow = false;
  for (int axis = 0; axis < padded.rank(); ++axis) {
    overflow |= __builtin_add_overflow(padded[axis], before[axis], &padded[axis]);
    overflow |= __builtin_add_overflow(padded[axis], after[axis], &padded[axis]);
  }
  if (overflow || padded.num_elements() < 0) return InvalidArgument("The paddings are too large");
  return padded;
}

absl::StatusOr<Layout> Margins::Inside(const Shape& padded) const {
  Layout layout(padded);
  for (int axis = 0; axis < padded.rank(); ++axis) {
    if (padded[axis] - before[axis] < after[axis]) {
      return InvalidArgument("Cannot take ", before, " and ", after, " off the ends of ", padded);
    }
    layout.Slice(axis, before[axis], padded[axis] - before[axis] - after[axis]);
  }
  return layout;
}

absl::StatusOr<Tensor> Pad(Context& context, const Tensor& input, const Margins& margins,
                           const Tensor& value) {
  ASSIGN_OR_RETURN(const Shape shape, margins.Around(input.shape()));
  if (shape == input.shape()) return input;
  ASSIGN_OR_RETURN(Tensor result, context.Allocate(input.dtype(), shape));
  // Peels the margins off one axis after another, so that each element is written once.
  Layout rest(shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t before = margins.before[axis];
    for (const Layout& margin :
         {Layout(rest).Slice(axis, 0, before),
          Layout(rest).Slice(axis, before + input.dim(axis), margins.after[axis])}) {
      ASSIGN_OR_RETURN(const Layout repeated, BroadcastLayout(Shape(), margin.shape()));
      CopyStrided(context.pool(), value, repeated, result, margin);
    }
    rest.Slice(axis, before, input.dim(axis));
  }
  CopyStrided(context.pool(), input, Layout(input.shape()), result, rest);
  return result;
}

}  // namespace tensord
