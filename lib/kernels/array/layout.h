// Slicing, transposing, reversing and repeating are all one copy between strided arrays.
#ifndef TENSORD_LIB_KERNELS_ARRAY_LAYOUT_H_
#define TENSORD_LIB_KERNELS_ARRAY_LAYOUT_H_

#include <cstdint>

#include "absl/types/span.h"
#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// An array picked out of a tensor's elements: position p is element offset + sum(p[i] * stride[i]).
// It starts as the whole tensor. The methods do not check their arguments.
class Layout {
 public:
  explicit Layout(const Shape& shape);

  const Shape& shape() const { return shape_; }
  int64_t offset() const { return offset_; }
  int64_t stride(int axis) const { return strides_[axis]; }

  // Keeps `count` positions of an axis: begin, begin + step, and so on. A step of 0 repeats one.
  Layout& Slice(int axis, int64_t begin, int64_t count, int64_t step = 1);
  // Keeps one position of an axis, and drops the axis.
  Layout& Pick(int axis, int64_t position);
  // Inserts an axis along which the elements repeat.
  Layout& Repeat(int axis, int64_t count);
  // Splits an axis in two, of which the second has `inner` positions. `inner` divides the axis.
  Layout& Fold(int axis, int64_t inner);
  // Axis i becomes what axis `order[i]` was.
  Layout& Permute(absl::Span<const int64_t> order);

 private:
  Shape shape_;
  Shape strides_;
  int64_t offset_ = 0;
};

// Repeats the elements of a tensor of shape `from` to fill `to`, by NumPy's rule.
absl::StatusOr<Layout> BroadcastLayout(const Shape& from, const Shape& to);

// The layouts have one shape, and the elements that are written are distinct and not also read.
void CopyStrided(ThreadPool& pool, const Tensor& from, const Layout& from_layout, Tensor& to,
                 const Layout& to_layout);

// The elements that `layout` picks, in a `shape` that has as many. The result shares them with
// `input` if they are contiguous, unless a small result would keep a large input alive.
absl::StatusOr<Tensor> Extract(Context& context, const Tensor& input, const Layout& layout,
                               const Shape& shape);
absl::StatusOr<Tensor> Extract(Context& context, const Tensor& input, const Layout& layout);

// A fresh tensor that repeats the only element of `value`.
absl::StatusOr<Tensor> Filled(Context& context, const Shape& shape, const Tensor& value);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_LAYOUT_H_
