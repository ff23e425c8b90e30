#ifndef TENSORD_LIB_KERNELS_NN_MATMUL_H_
#define TENSORD_LIB_KERNELS_NN_MATMUL_H_

#include <cstdint>

#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"

namespace tensord {

struct MatMulOptions {
  bool transpose_a = false;
  bool transpose_b = false;
  bool conjugate = false;  // Whether to conjugate an operand that is transposed.
};

// Multiplies the matrices in the last two axes and broadcasts the other axes. The operands and the
// result have one working type (working_form.h). Shapes are checked.
absl::StatusOr<Tensor> MultiplyMatrices(Context& context, const Tensor& a, const Tensor& b,
                                        MatMulOptions options);

// The shape of that product, or the error about the operands' shapes.
absl::StatusOr<Shape> ProductShape(const Tensor& a, const Tensor& b, MatMulOptions options);

// The index of the element of an array of shape `from` that broadcasts to element `index` of `to`.
int64_t BroadcastSource(const Shape& from, const Shape& to, int64_t index);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_MATMUL_H_
