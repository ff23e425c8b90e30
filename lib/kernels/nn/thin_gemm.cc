#include "tensord/lib/kernels/nn/thin_gemm.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/kernels/math/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lib/kernels/nn/thin_gemm.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, 16> kTag;
using Vector = hn::Vec<decltype(kTag)>;
constexpr int64_t kLanes = hn::MaxLanes(kTag);

// Both of these make the rows [begin, end) of c from `columns`, which is b transposed.

// Dot products, of two rows at a time. Past the last row, the second repeats it.
template <int kWidth>
HWY_INLINE void MultiplyRows(const float* a, const float* columns, int64_t k, int64_t begin,
                             int64_t end, float* c) {
  for (int64_t i = begin; i < end; i += 2) {
    const int64_t next = std::min(i + 1, end - 1);
    Vector sums[kWidth][2];
#pragma GCC unroll 4
    for (auto& pair : sums) pair[0] = pair[1] = hn::Zero(kTag);
    for (int64_t p = 0; p < k; p += kLanes) {
      const bool is_whole = p + kLanes <= k;
      const auto rest = static_cast<size_t>(k - p);
      const float* const rows[] = {a + i * k + p, a + next * k + p};
      const Vector first = is_whole ? hn::LoadU(kTag, rows[0]) : hn::LoadN(kTag, rows[0], rest);
      const Vector second = is_whole ? hn::LoadU(kTag, rows[1]) : hn::LoadN(kTag, rows[1], rest);
#pragma GCC unroll 4
      for (int j = 0; j < kWidth; ++j) {
        const float* const from = columns + j * k + p;
        const Vector factors = is_whole ? hn::LoadU(kTag, from) : hn::LoadN(kTag, from, rest);
        sums[j][0] = hn::MulAdd(first, factors, sums[j][0]);
        sums[j][1] = hn::MulAdd(second, factors, sums[j][1]);
      }
    }
#pragma GCC unroll 4
    for (int j = 0; j < kWidth; ++j) {
      c[i * kWidth + j] = hn::ReduceSum(kTag, sums[j][0]);
      c[next * kWidth + j] = hn::ReduceSum(kTag, sums[j][1]);
    }
  }
}

// The rows of a, which has `m` columns, are read in their order and added to sums in the cache.
template <int kWidth>
HWY_INLINE void MultiplyTransposed(const float* a, const float* columns, int64_t m, int64_t k,
                                   int64_t begin, int64_t end, float* c) {
  constexpr int64_t kBand = 1024;
  constexpr int64_t kDepth = 8;
  for (int64_t left = begin; left < end; left += kBand) {
    const int64_t count = std::min(kBand, end - left);
    HWY_ALIGN float sums[kWidth][kBand] = {};
    for (int64_t top = 0; top < k; top += kDepth) {
      const int64_t bottom = std::min(top + kDepth, k);
      for (int64_t i = 0; i < count; i += kLanes) {
        const auto rest = static_cast<size_t>(count - i);
        Vector part[kWidth];
#pragma GCC unroll 4
        for (Vector& sum : part) sum = hn::Zero(kTag);
        for (int64_t p = top; p < bottom; ++p) {
          const float* const from = a + p * m + left + i;
          __builtin_prefetch(from + kDepth * m);
          const Vector row = rest >= kLanes ? hn::LoadU(kTag, from) : hn::LoadN(kTag, from, rest);
#pragma GCC unroll 4
          for (int j = 0; j < kWidth; ++j) {
            part[j] = hn::MulAdd(row, hn::Set(kTag, columns[j * k + p]), part[j]);
          }
        }
#pragma GCC unroll 4
        for (int j = 0; j < kWidth; ++j) {
          hn::Store(hn::Add(hn::Load(kTag, sums[j] + i), part[j]), kTag, sums[j] + i);
        }
      }
    }
    for (int64_t i = 0; i < count; ++i) {
      for (int j = 0; j < kWidth; ++j) c[(left + i) * kWidth + j] = sums[j][i];
    }
  }
}

template <int kWidth>
HWY_NOINLINE void MultiplyAs(const GemmShape& shape, const float* a, const float* columns,
                             int64_t begin, int64_t end, float* c) {
  if (!shape.transpose_a) return MultiplyRows<kWidth>(a, columns, shape.k, begin, end, c);
  MultiplyTransposed<kWidth>(a, columns, shape.m, shape.k, begin, end, c);
}

void MultiplyThin(const GemmShape& shape, const float* a, const float* columns, int64_t begin,
                  int64_t end, float* c) {
  if (shape.n == 2) return MultiplyAs<2>(shape, a, columns, begin, end, c);
  if (shape.n == 3) return MultiplyAs<3>(shape, a, columns, begin, end, c);
  MultiplyAs<4>(shape, a, columns, begin, end, c);
}

}  // namespace
}  // namespace tensord::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord {
namespace {

HWY_EXPORT(MultiplyThin);

constexpr int64_t kShortestRow = 32;
// Threads share out rows of the result so many at a time: a few cache lines of a transposed a.
constexpr int64_t kRowsTogether = 64;
constexpr double kNanosPerElement = 0.08;

}  // namespace

// oneDNN has a loop of its own for one column.
bool IsThin(const GemmShape& shape) {
  return shape.n >= 2 && shape.n <= 4 && (shape.transpose_a ? shape.m : shape.k) >= kShortestRow;
}

absl::Status ThinGemm(ThreadPool& pool, const GemmShape& shape, const float* a, const float* b,
                      float* c) {
  Tensor transposed;
  if (!shape.transpose_b) {
    ASSIGN_OR_RETURN(transposed, Tensor::Allocate(DataType::kFloat, {shape.n, shape.k}));
    auto* const columns = transposed.mutable_data<float>();
    for (int64_t j = 0; j < shape.n; ++j) {
      for (int64_t p = 0; p < shape.k; ++p) columns[j * shape.k + p] = b[p * shape.n + j];
    }
    b = columns;
  }
  const double nanos = kNanosPerElement * static_cast<double>(kRowsTogether * shape.k);
  pool.ParallelFor((shape.m - 1) / kRowsTogether + 1, nanos, [&](int64_t begin, int64_t end) {
    HWY_DYNAMIC_DISPATCH(MultiplyThin)
    (shape, a, b, begin * kRowsTogether, std::min(end * kRowsTogether, shape.m), c);
  });
  return absl::OkStatus();
}

}  // namespace tensord
#endif  // HWY_ONCE
