#include "tensord/lib/kernels/nn/large_gemm.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "tensord/lib/framework/tensor.h"

namespace tensord {
namespace {

constexpr int64_t kCacheLineFloats = 16;
constexpr int64_t kMinStripWidth = 96;
constexpr int64_t kPanelDepth = 256;
constexpr int64_t kPanelWidth = 512;

StridedGemm RowsOf(StridedGemm gemm, int64_t first, int64_t count) {
  gemm.shape.m = count;
  gemm.a += first * (gemm.shape.transpose_a ? 1 : gemm.a_stride);
  gemm.c += first * gemm.c_stride;
  return gemm;
}

StridedGemm ColumnsOf(StridedGemm gemm, int64_t first, int64_t count) {
  gemm.shape.n = count;
  gemm.b += first * (gemm.shape.transpose_b ? gemm.b_stride : 1);
  gemm.c += first;
  return gemm;
}

// Some terms of each sum.
StridedGemm TermsOf(StridedGemm gemm, int64_t first, int64_t count) {
  gemm.shape.k = count;
  gemm.a += first * (gemm.shape.transpose_a ? gemm.a_stride : 1);
  gemm.b += first * (gemm.shape.transpose_b ? 1 : gemm.b_stride);
  return gemm;
}

// With AVX2, oneDNN copies the operands only if both sides of the result are above 500 or so.
bool IsReadInPlace(const GemmShape& shape) {
  return DnnlUsesAvx2() &&
         1 / static_cast<double>(shape.m) + 1 / static_cast<double>(shape.n) >= 0.0038;
}

// Which operands to copy first. Read in place, rows that are a multiple of 2 KiB apart, as in most
// networks, fall in the same cache sets, which can cost more than half of the speed.
struct Padding {
  explicit Padding(const StridedGemm& gemm) {
    const GemmShape& shape = gemm.shape;
    if (!IsReadInPlace(shape) || shape.k < 128 || std::min(shape.m, shape.n) < 32) return;
    a = shape.transpose_a && gemm.a_stride % 512 == 0;
    // Closer rows still cost a tenth, which repays a copy that is used often enough.
    const int64_t closest = shape.m < 128 ? 512 : shape.transpose_a ? 128 : 256;
    b = !shape.transpose_b && gemm.b_stride % closest == 0;
  }

  bool a = false;
  bool b = false;
};

// Points `matrix` at a copy in `panel` whose rows are an odd number of cache lines apart.
void Pad(const float*& matrix, int64_t& stride, int64_t rows, int64_t width, float* panel) {
  const int64_t padded = (((width - 1) / kCacheLineFloats + 1) | 1) * kCacheLineFloats;
  for (int64_t row = 0; row < rows; ++row) {
    std::copy_n(matrix + row * stride, width, panel + row * padded);
  }
  matrix = panel;
  stride = padded;
}

absl::Status MultiplyOnThisThread(ThreadPool& pool, const StridedGemm& gemm) {
  const Padding padding(gemm);
  if (!padding.a && !padding.b) return DnnlGemm({&pool, 1}, gemm);

  constexpr int64_t kPanelFloats = kPanelDepth * (kPanelWidth + kCacheLineFloats);
  ASSIGN_OR_RETURN(Tensor panels, Tensor::Allocate(DataType::kFloat, {2, kPanelFloats}));
  float* const a_panel = panels.mutable_data<float>();
  float* const b_panel = a_panel + kPanelFloats;
  const GemmShape& shape = gemm.shape;
  for (int64_t left = 0; left < shape.n; left += kPanelWidth) {
    const StridedGemm columns = ColumnsOf(gemm, left, std::min(kPanelWidth, shape.n - left));
    for (int64_t term = 0; term < shape.k; term += kPanelDepth) {
      StridedGemm terms = TermsOf(columns, term, std::min(kPanelDepth, shape.k - term));
      if (padding.b) Pad(terms.b, terms.b_stride, terms.shape.k, terms.shape.n, b_panel);
      for (int64_t top = 0; top < shape.m; top += kPanelWidth) {
        StridedGemm block = RowsOf(terms, top, std::min(kPanelWidth, shape.m - top));
        if (padding.a) Pad(block.a, block.a_stride, block.shape.k, block.shape.m, a_panel);
        RETURN_IF_ERROR(DnnlGemm({&pool, 1}, block, /*adds_to_c=*/term > 0));
      }
    }
  }
  return absl::OkStatus();
}

// Strip `index` of `count`, across the longer side of the result.
StridedGemm StripOf(const StridedGemm& gemm, int index, int count) {
  const int64_t length = std::max(gemm.shape.m, gemm.shape.n);
  const auto start = [&](int64_t strip) {
    return strip == count ? length : length * strip / count / kCacheLineFloats * kCacheLineFloats;
  };
  const auto cut = gemm.shape.m >= gemm.shape.n ? RowsOf : ColumnsOf;
  return cut(gemm, start(index), start(index + 1) - start(index));
}

// With more strips than threads, a thread that comes late or is interrupted holds up less. They
// cost nothing more where oneDNN would not copy the other operand for each.
int CountStrips(const StridedGemm& gemm, int threads) {
  const int finer = 2 * threads;
  const bool is_free = std::max(gemm.shape.m, gemm.shape.n) >= kMinStripWidth * finer &&
                       IsReadInPlace(StripOf(gemm, 0, threads).shape);
  return is_free ? finer : threads;
}

}  // namespace

absl::Status LargeGemm(DnnlThreads threads, const GemmShape& shape, const float* a, const float* b,
                       float* c) {
  const StridedGemm whole = {
      shape,  a, shape.transpose_a ? shape.m : shape.k, b, shape.transpose_b ? shape.k : shape.n, c,
      shape.n};
  if (threads.count == 1) return MultiplyOnThisThread(*threads.pool, whole);
  // oneDNN's own split can cost 1.7 times the CPU of one thread (128 x 1024 x 1024, b transposed).
  // Strips cost no more than one thread does, if they are wide enough.
  if (std::max(shape.m, shape.n) < kMinStripWidth * threads.count) return DnnlGemm(threads, whole);
  const int count = CountStrips(whole, threads.count);
  std::vector<absl::Status> outcomes(count);
  threads.pool->RunShards(count, [&](int strip) {
    outcomes[strip] = MultiplyOnThisThread(*threads.pool, StripOf(whole, strip, count));
  });
  for (const absl::Status& outcome : outcomes) RETURN_IF_ERROR(outcome);
  return absl::OkStatus();
}

}  // namespace tensord
