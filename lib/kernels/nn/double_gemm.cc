#include "tensord/lib/kernels/nn/double_gemm.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "tensord/lib/kernels/math/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lib/kernels/nn/double_gemm.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<double> kDoubles;
using V = hn::Vec<decltype(kDoubles)>;
constexpr int64_t kLanes = hn::MaxLanes(kDoubles);

// The sums of a tile of c, of this many rows and two vectors of columns, stay in registers.
constexpr int64_t kTileRows = 6;

// The part of b that one column of tiles reads, copied to fit the first-level cache.
struct Panel {
  static constexpr int64_t kDepth = 128;
  static constexpr int64_t kWidth = 2 * kLanes;

  Panel(const GemmShape& shape, const double* b, int64_t top, int64_t left)
      : top(top), depth(std::min(kDepth, shape.k - top)), width(std::min(kWidth, shape.n - left)) {
    const int64_t row_step = shape.transpose_b ? 1 : shape.n;
    const int64_t column_step = shape.transpose_b ? shape.k : 1;
    for (int64_t p = 0; p < depth; ++p) {
      for (int64_t j = 0; j < kWidth; ++j) {
        terms[p][j] = j < width ? b[(top + p) * row_step + (left + j) * column_step] : 0;
      }
    }
  }

  int64_t top;
  int64_t depth;
  int64_t width;
  HWY_ALIGN double terms[kDepth][kWidth];
};

// Adds to the tile that starts in row `first`. `c` points at the panel's first column.
template <size_t... kRow>
HWY_INLINE void AddToTile(std::index_sequence<kRow...> /*rows*/, const GemmShape& shape,
                          const double* a, const Panel& panel, int64_t first, int64_t end,
                          double* c) {
  const int64_t row_step = shape.transpose_a ? 1 : shape.k;
  const int64_t column_step = shape.transpose_a ? shape.m : 1;
  // Past the end, the last row is done again.
  const double* const rows[] = {a + std::min<int64_t>(first + kRow, end - 1) * row_step...};
  V left[] = {(static_cast<void>(kRow), hn::Zero(kDoubles))...};
  V right[] = {left[kRow]...};
  for (int64_t p = 0; p < panel.depth; ++p) {
    const V left_terms = hn::Load(kDoubles, panel.terms[p]);
    const V right_terms = hn::Load(kDoubles, panel.terms[p] + kLanes);
    const int64_t column = (panel.top + p) * column_step;
    V factor;
    ((factor = hn::Set(kDoubles, rows[kRow][column]),
      left[kRow] = hn::MulAdd(factor, left_terms, left[kRow]),
      right[kRow] = hn::MulAdd(factor, right_terms, right[kRow])),
     ...);
  }
  HWY_ALIGN double sums[kTileRows][Panel::kWidth];
  (hn::Store(left[kRow], kDoubles, sums[kRow]), ...);
  (hn::Store(right[kRow], kDoubles, sums[kRow] + kLanes), ...);
  for (int64_t i = first; i < std::min(first + kTileRows, end); ++i) {
    for (int64_t j = 0; j < panel.width; ++j) c[i * shape.n + j] += sums[i - first][j];
  }
}

void MultiplyDoubles(const GemmShape& shape, const double* a, const double* b, int64_t begin,
                     int64_t end, double* c) {
  std::fill(c + begin * shape.n, c + end * shape.n, 0.0);
  for (int64_t top = 0; top < shape.k; top += Panel::kDepth) {
    for (int64_t left = 0; left < shape.n; left += Panel::kWidth) {
      const Panel panel(shape, b, top, left);
      for (int64_t row = begin; row < end; row += kTileRows) {
        AddToTile(std::make_index_sequence<kTileRows>(), shape, a, panel, row, end, c + left);
      }
    }
  }
}

}  // namespace
}  // namespace tensord::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord {

HWY_EXPORT(MultiplyDoubles);

void DoubleGemm(const GemmShape& shape, const double* a, const double* b, int64_t begin,
                int64_t end, double* c) {
  HWY_DYNAMIC_DISPATCH(MultiplyDoubles)(shape, a, b, begin, end, c);
}

}  // namespace tensord
#endif  // HWY_ONCE
