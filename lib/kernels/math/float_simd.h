// Vector code for float, in the best instruction set that this CPU has.
#ifndef TENSORD_LIB_KERNELS_MATH_FLOAT_SIMD_H_
#define TENSORD_LIB_KERNELS_MATH_FLOAT_SIMD_H_

#include <cstdint>
#include <string_view>

#include "absl/types/span.h"
#include "tensord/lib/kernels/math/row.h"

namespace tensord {

// Softmax's denominator, as exp(max) * sum.
template <typename T>
struct ExpSum {
  T max;
  T sum;
};

struct FloatSimd {
  struct NamedRow {
    std::string_view op;
    RowFunction row;
    FoldFunction fold = nullptr;
  };

  static const FloatSimd& Get();

  // Null if the op has no vector form.
  RowFunction FindRow(std::string_view op) const;
  FoldFunction FindFold(std::string_view op) const;

  absl::Span<const NamedRow> rows;

  RowFunction from_half;
  RowFunction to_half;
  RowFunction from_bfloat16;
  RowFunction to_bfloat16;
  FoldFunction sum_of_squares;

  // Of `size` > 0 elements. `out` may be `x`.
  ExpSum<float> (*softmax)(const float* x, int64_t size, float* out);
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_FLOAT_SIMD_H_
