#ifndef TENSORD_LIB_KERNELS_ARRAY_PAD_H_
#define TENSORD_LIB_KERNELS_ARRAY_PAD_H_

#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/kernels/array/layout.h"
#include "tensord/platform/status.h"

namespace tensord {

// How many positions lie before and after the interior of each axis. None is negative.
struct Margins {
  // From a matrix with a row for each of `count` axes, of which the first is `first_axis`. The
  // other axes up to `rank` get none.
  static absl::StatusOr<Margins> Read(const Tensor& pairs, int rank, int first_axis, int count);

  // The shape with margins added, which is valid.
  absl::StatusOr<Shape> Around(const Shape& interior) const;
  // What remains of `padded` without the margins.
  absl::StatusOr<Layout> Inside(const Shape& padded) const;

  Shape before;
  Shape after;
};

// Fills the margins with the only element of `value`.
absl::StatusOr<Tensor> Pad(Context& context, const Tensor& input, const Margins& margins,
                           const Tensor& value);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_PAD_H_
