// What the recurrent cells share. All tensors hold floats.
#ifndef TENSORD_LIB_KERNELS_NN_CELL_MATH_H_
#define TENSORD_LIB_KERNELS_NN_CELL_MATH_H_

#include <cstdint>
#include <initializer_list>

#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/kernels/nn/matmul.h"
#include "tensord/platform/status.h"

namespace tensord {

// An empty tensor can be wider, and sums of its sizes would then overflow.
inline constexpr int64_t kMaxCellInputs = int64_t{1} << 40;

inline constexpr MatMulOptions kTransposeA = {true, false};
inline constexpr MatMulOptions kTransposeB = {false, true};

struct ExpectedShape {
  const char* name;
  const Tensor& tensor;
  Shape shape;
};

absl::Status CheckShapes(std::initializer_list<ExpectedShape> expected);
absl::Status CheckRankOf(const char* name, const Tensor& tensor, int rank);

// In place, on a tensor that has just been allocated or on a view of one.
void ApplySigmoid(Context& context, Tensor values);
void ApplyTanh(Context& context, Tensor values);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_CELL_MATH_H_
