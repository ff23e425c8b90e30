#include "tensord/lib/kernels/nn/small_gemm.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "tensord/lib/kernels/math/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lib/kernels/nn/small_gemm.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Four rows at a time, so that four sums are in flight. Past the end, the last row is done again.
void MultiplyByRows(const GemmShape& shape, const float* a, const float* b_rows, float* c) {
  const hn::ScalableTag<float> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const auto [m, n, k, transpose_a, transpose_b] = shape;
  const int64_t row_stride = transpose_a ? 1 : k;
  const int64_t column_stride = transpose_a ? m : 1;
  for (int64_t i0 = 0; i0 < m; i0 += 4) {
    const int64_t i1 = std::min(i0 + 1, m - 1);
    const int64_t i2 = std::min(i0 + 2, m - 1);
    const int64_t i3 = std::min(i0 + 3, m - 1);
    for (int64_t j = 0; j < n; j += lanes) {
      const auto count = static_cast<size_t>(std::min(lanes, n - j));
      auto sum0 = hn::Zero(d);
      auto sum1 = sum0;
      auto sum2 = sum0;
      auto sum3 = sum0;
      for (int64_t p = 0; p < k; ++p) {
        const auto terms = hn::LoadN(d, b_rows + p * n + j, count);
        const float* const column = a + p * column_stride;
        sum0 = hn::MulAdd(hn::Set(d, column[i0 * row_stride]), terms, sum0);
        sum1 = hn::MulAdd(hn::Set(d, column[i1 * row_stride]), terms, sum1);
        sum2 = hn::MulAdd(hn::Set(d, column[i2 * row_stride]), terms, sum2);
        sum3 = hn::MulAdd(hn::Set(d, column[i3 * row_stride]), terms, sum3);
      }
      hn::StoreN(sum0, d, c + i0 * n + j, count);
      hn::StoreN(sum1, d, c + i1 * n + j, count);
      hn::StoreN(sum2, d, c + i2 * n + j, count);
      hn::StoreN(sum3, d, c + i3 * n + j, count);
    }
  }
}

// c[i] is the dot product of row i with `vector`.
void MultiplyByVector(const float* rows, int64_t num_rows, int64_t length, const float* vector,
                      float* c) {
  const hn::ScalableTag<float> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  for (int64_t i = 0; i < num_rows; ++i, rows += length) {
    auto sums = hn::Zero(d);
    int64_t p = 0;
    for (; p + lanes <= length; p += lanes) {
      sums = hn::MulAdd(hn::LoadU(d, rows + p), hn::LoadU(d, vector + p), sums);
    }
    if (const auto rest = static_cast<size_t>(length - p); rest > 0) {
      sums = hn::MulAdd(hn::LoadN(d, rows + p, rest), hn::LoadN(d, vector + p, rest), sums);
    }
    c[i] = hn::ReduceSum(d, sums);
  }
}

}  // namespace
}  // namespace tensord::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord {
namespace {

HWY_EXPORT(MultiplyByRows);
HWY_EXPORT(MultiplyByVector);

// Of b, which may have to be transposed on the stack.
constexpr int64_t kMostElements = 1024;
constexpr double kMostProducts = 16 * 1024;

// Such a product reads b in place, whatever its size.
bool IsVectorByRowsOfB(const GemmShape& shape) { return shape.m == 1 && shape.transpose_b; }

}  // namespace

bool IsSmall(const GemmShape& shape) {
  return (shape.k * shape.n <= kMostElements || IsVectorByRowsOfB(shape)) &&
         shape.products() <= kMostProducts;
}

void SmallGemm(const GemmShape& shape, const float* a, const float* b, float* c) {
  // As in attention, where a row of the result would fill one lane of a vector.
  if (shape.n == 1 && !shape.transpose_a) {
    return HWY_DYNAMIC_DISPATCH(MultiplyByVector)(a, shape.m, shape.k, b, c);
  }
  if (IsVectorByRowsOfB(shape)) {
    return HWY_DYNAMIC_DISPATCH(MultiplyByVector)(b, shape.n, shape.k, a, c);
  }
  float transposed[kMostElements];
  if (shape.transpose_b) {
    for (int64_t j = 0; j < shape.n; ++j) {
      for (int64_t p = 0; p < shape.k; ++p) transposed[p * shape.n + j] = b[j * shape.k + p];
    }
  }
  HWY_DYNAMIC_DISPATCH(MultiplyByRows)(shape, a, shape.transpose_b ? transposed : b, c);
}

}  // namespace tensord
#endif  // HWY_ONCE
