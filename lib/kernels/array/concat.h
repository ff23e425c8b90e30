// Joining tensors along an axis, and the reverse.
#ifndef TENSORD_LIB_KERNELS_ARRAY_CONCAT_H_
#define TENSORD_LIB_KERNELS_ARRAY_CONCAT_H_

#include "absl/types/span.h"
#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"

namespace tensord {

// There is at least one part, and all have one type. Their shapes are checked against each other.

// Joins the parts along `axis`, which the first of them has.
absl::StatusOr<Tensor> Concatenate(Context& context, absl::Span<const Tensor> parts, int axis);

// Joins the parts along a new `axis`, which is at most their rank.
absl::StatusOr<Tensor> Stack(Context& context, absl::Span<const Tensor> parts, int axis);

// Fills the parts, which are allocated, so that joining them along `axis` would give `whole`.
void Separate(ThreadPool& pool, const Tensor& whole, int axis, absl::Span<Tensor> parts);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_CONCAT_H_
