// Tensors whose axes have names, as in an Einstein summation.
#ifndef TENSORD_LIB_KERNELS_LINALG_LABELED_TENSOR_H_
#define TENSORD_LIB_KERNELS_LINALG_LABELED_TENSOR_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"

namespace tensord {

using Labels = absl::InlinedVector<int, 8>;

bool Contains(const Labels& labels, int label);

// Within a tensor, axes that share a label have one size. No function here copies elements that
// are in the wanted order already.
struct LabeledTensor {
  // One for a label that no axis has.
  int64_t SizeOf(int label) const;
  Shape SizesOf(const Labels& wanted) const;

  Tensor tensor;
  Labels labels;  // One for each axis.
};

// Keeps the diagonal of the axes that share a label, and sums over the labels that are not `kept`.
absl::StatusOr<LabeledTensor> Simplify(Context& context, const LabeledTensor& x,
                                       const Labels& kept);

// Multiplies two simplified tensors, and sums over their shared labels that are not in `output`.
// Shared labels in `output` broadcast. The result has the labels of `output` in some order.
absl::StatusOr<LabeledTensor> Contract(Context& context, const LabeledTensor& a,
                                       const LabeledTensor& b, const Labels& output);

// Puts the axes of a simplified tensor in this order. A label that is repeated gives a diagonal,
// with zeros off it.
absl::StatusOr<Tensor> Arrange(Context& context, const LabeledTensor& x, const Labels& order);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_LINALG_LABELED_TENSOR_H_
