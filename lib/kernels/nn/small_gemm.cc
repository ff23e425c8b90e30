#include "tensord/lib/kernels/nn/small_gemm.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "tensord/lib/kernels/math/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lib/kernels/nn/small_gemm.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, 16> kTag;
using Vector = hn::Vec<decltype(kTag)>;
constexpr int64_t kLanes = hn::MaxLanes(kTag);
// A tile of the result stays in registers. Its twelve sums leave four of AVX2's.
constexpr int64_t kTileRows = 6;
constexpr int64_t kTileColumns = 2 * kLanes;
constexpr int64_t kMostDepth = 256;  // A panel is on the stack.

// For up to two vectors of floats. A masked store costs several times as much on AMD's processors.
template <int64_t kPiece = kLanes>
HWY_INLINE void CopyFew(const float* from, int64_t count, float* to) {
  if (count >= kPiece) {
    std::memcpy(to, from, kPiece * sizeof(float));
    std::memcpy(to + count - kPiece, from + count - kPiece, kPiece * sizeof(float));
  } else if constexpr (kPiece > 1) {
    CopyFew<kPiece / 2>(from, count, to);
  }
}

// A panel has `depth` rows of kTileColumns. Those past `columns` are zero.
HWY_INLINE void PackPanel(const float* b, int64_t stride, int64_t depth, int64_t columns,
                          float* panel) {
  for (int64_t p = 0; p < depth; ++p, b += stride, panel += kTileColumns) {
    const bool is_whole = columns == kTileColumns;
    hn::StoreU(is_whole ? hn::LoadU(kTag, b) : hn::Zero(kTag), kTag, panel);
    hn::StoreU(is_whole ? hn::LoadU(kTag, b + kLanes) : hn::Zero(kTag), kTag, panel + kLanes);
    if (!is_whole) CopyFew(b, columns, panel);
  }
}

HWY_INLINE void PackTransposedPanel(const float* b, int64_t stride, int64_t depth, int64_t columns,
                                    float* panel) {
  if (columns < kTileColumns) std::fill_n(panel, depth * kTileColumns, 0.0F);
  int64_t j = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::FixedTag<float, 4> d;
  // The last square in each direction overlaps the one before.
  for (; j < columns && columns >= 4 && depth >= 4; j += 4) {
    const int64_t left = std::min(j, columns - 4);
    for (int64_t p = 0; p < depth; p += 4) {
      const int64_t top = std::min(p, depth - 4);
      const float* const from = b + left * stride + top;
      const auto r0 = hn::LoadU(d, from);
      const auto r1 = hn::LoadU(d, from + stride);
      const auto r2 = hn::LoadU(d, from + 2 * stride);
      const auto r3 = hn::LoadU(d, from + 3 * stride);
      const auto low02 = hn::InterleaveLower(d, r0, r2);
      const auto low13 = hn::InterleaveLower(d, r1, r3);
      const auto high02 = hn::InterleaveUpper(d, r0, r2);
      const auto high13 = hn::InterleaveUpper(d, r1, r3);
      float* const to = panel + top * kTileColumns + left;
      hn::StoreU(hn::InterleaveLower(d, low02, low13), d, to);
      hn::StoreU(hn::InterleaveUpper(d, low02, low13), d, to + kTileColumns);
      hn::StoreU(hn::InterleaveLower(d, high02, high13), d, to + 2 * kTileColumns);
      hn::StoreU(hn::InterleaveUpper(d, high02, high13), d, to + 3 * kTileColumns);
    }
  }
#endif
  for (; j < columns; ++j) {
    for (int64_t p = 0; p < depth; ++p) panel[p * kTileColumns + j] = b[j * stride + p];
  }
}

// The rows of a that one tile reads. Past the last, they repeat it.
struct TileRows {
  const float* start[kTileRows];
  int64_t step;
  int64_t count;
};

HWY_INLINE void WriteRow(Vector sum0, Vector sum1, int64_t columns, float* c) {
  if (columns == kTileColumns) {
    hn::StoreU(sum0, kTag, c);
    hn::StoreU(sum1, kTag, c + kLanes);
    return;
  }
  HWY_ALIGN float sums[kTileColumns];
  hn::Store(sum0, kTag, sums);
  hn::Store(sum1, kTag, sums + kLanes);
  CopyFew(sums, columns, c);
}

// A tile that is not wide has at most one vector of columns.
template <bool kIsWide>
HWY_INLINE void MultiplyTile(const TileRows& a, const float* panel, int64_t depth, int64_t columns,
                             float* c, int64_t c_stride) {
  Vector sums[kTileRows][2];
#pragma GCC unroll 6
  for (auto& row : sums) row[0] = row[1] = hn::Zero(kTag);
  const float* const end = panel + depth * kTileColumns;
  for (int64_t at = 0; panel != end; panel += kTileColumns, at += a.step) {
    const Vector b0 = hn::LoadU(kTag, panel);
    const Vector b1 = hn::LoadU(kTag, panel + kLanes);
#pragma GCC unroll 6
    for (int i = 0; i < kTileRows; ++i) {
      const Vector factor = hn::Set(kTag, a.start[i][at]);
      sums[i][0] = hn::MulAdd(factor, b0, sums[i][0]);
      if constexpr (kIsWide) sums[i][1] = hn::MulAdd(factor, b1, sums[i][1]);
    }
  }
#pragma GCC unroll 6
  for (int i = 0; i < kTileRows; ++i) {
    if (i < a.count) WriteRow(sums[i][0], sums[i][1], columns, c + i * c_stride);
  }
}

// The memory that follows a matrix, and is as large. It need not exist.
class Ahead {
 public:
  HWY_INLINE Ahead(const float* matrix, int64_t size, int64_t num_shares)
      : next_(reinterpret_cast<const char*>(matrix + size)),
        lines_(size < kLineFloats ? 0 : (size / kLineFloats - 1) / num_shares + 1) {}

  HWY_INLINE void PrefetchShare() {
    for (int64_t i = 0; i < lines_; ++i, next_ += kLineFloats * sizeof(float)) {
      __builtin_prefetch(next_, /*rw=*/0, /*locality=*/2);
    }
  }

 private:
  static constexpr int64_t kLineFloats = 16;

  const char* next_;
  int64_t lines_;
};

// Copies a panel of b at a time, and passes all of a by it.
void MultiplyByTiles(const GemmShape& shape, const float* a, const float* b, float* c) {
  const auto [m, n, k, transpose_a, transpose_b] = shape;
  HWY_ALIGN float panel[kMostDepth * kTileColumns];
  // In a batch, the next matrices follow these. A share of each is fetched before each tile.
  const int64_t num_tiles = ((m - 1) / kTileRows + 1) * ((n - 1) / kTileColumns + 1);
  Ahead ahead[] = {{a, m * k, num_tiles}, {b, k * n, num_tiles}, {c, m * n, num_tiles}};
  for (int64_t left = 0; left < n; left += kTileColumns) {
    const int64_t columns = std::min(kTileColumns, n - left);
    if (transpose_b) {
      PackTransposedPanel(b + left * k, k, k, columns, panel);
    } else {
      PackPanel(b + left, n, k, columns, panel);
    }
    for (int64_t top = 0; top < m; top += kTileRows) {
      for (Ahead& each : ahead) each.PrefetchShare();
      TileRows rows = {{}, transpose_a ? m : 1, std::min(kTileRows, m - top)};
#pragma GCC unroll 6
      for (int64_t i = 0; i < kTileRows; ++i) {
        rows.start[i] = a + std::min(top + i, m - 1) * (transpose_a ? 1 : k);
      }
      if (columns > kLanes) {
        MultiplyTile<true>(rows, panel, k, columns, c + top * n + left, n);
      } else {
        MultiplyTile<false>(rows, panel, k, columns, c + top * n + left, n);
      }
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

HWY_EXPORT(MultiplyByTiles);
HWY_EXPORT(MultiplyByVector);

// With fewer rows than a tile, most of the work is wasted.
constexpr int64_t kFewestRows = 4;
constexpr int64_t kMostElementsForFewRows = 1024;
constexpr double kMostProducts = 128 * 1024;
constexpr double kMostVectorProducts = 16 * 1024;

// These two read their matrix in place. In the first, as in attention, a row of the result would
// fill one lane of a vector.
bool IsRowsOfAByVector(const GemmShape& shape) { return shape.n == 1 && !shape.transpose_a; }
bool IsVectorByRowsOfB(const GemmShape& shape) { return shape.m == 1 && shape.transpose_b; }

}  // namespace

bool IsSmall(const GemmShape& shape) {
  if (IsRowsOfAByVector(shape) || IsVectorByRowsOfB(shape)) {
    return shape.products() <= kMostVectorProducts;
  }
  return shape.products() <= kMostProducts && shape.k <= HWY_STATIC_DISPATCH(kMostDepth) &&
         (shape.m >= kFewestRows || shape.k * shape.n <= kMostElementsForFewRows);
}

void SmallGemm(const GemmShape& shape, const float* a, const float* b, float* c) {
  if (IsRowsOfAByVector(shape)) {
    return HWY_DYNAMIC_DISPATCH(MultiplyByVector)(a, shape.m, shape.k, b, c);
  }
  if (IsVectorByRowsOfB(shape)) {
    return HWY_DYNAMIC_DISPATCH(MultiplyByVector)(b, shape.n, shape.k, a, c);
  }
  HWY_DYNAMIC_DISPATCH(MultiplyByTiles)(shape, a, b, c);
}

}  // namespace tensord
#endif  // HWY_ONCE
