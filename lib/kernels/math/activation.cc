#include "tensord/lib/kernels/math/activation.h"

#include <algorithm>
#include <iterator>

#include "tensord/lib/kernels/math/float_simd.h"

namespace tensord {
namespace {

constexpr std::string_view kNames[] = {"Relu",      "Relu6",        "Elu",       "LeakyRelu",
                                       "Sigmoid",   "Tanh",         "GeluExact", "GeluApproximate",
                                       "_MklSwish", "_MklFusedMish"};

constexpr double kNanosPerElement = 0.3;
constexpr int64_t kElementsInCache = 4096;

}  // namespace

absl::StatusOr<Activation> Activation::Named(std::string_view name, float leaky_relu_alpha) {
  if (name == "Swish") name = "_MklSwish";
  if (name == "Mish") name = "_MklFusedMish";
  if (std::find(std::begin(kNames), std::end(kNames), name) == std::end(kNames)) {
    return Unimplemented("The activation ", name, " cannot be fused");
  }
  Activation activation;
  activation.row_ = FloatSimd::Get().FindRow(name);
  activation.alpha_ = leaky_relu_alpha;
  return activation;
}

void Activation::Apply(float* data, int64_t size, ThreadPool& pool) const {
  if (row_ == nullptr) return;
  pool.ParallelFor(size, kNanosPerElement,
                   [&](int64_t begin, int64_t end) { ApplySerially(data + begin, end - begin); });
}

void Activation::AddBiasAndApply(float* data, int64_t rows, int64_t channels, const float* bias,
                                 ThreadPool& pool) const {
  if (channels == 0) return;
  static const RowFunction add = FloatSimd::Get().FindRow("AddV2");
  const int64_t block_rows = std::max<int64_t>(1, kElementsInCache / channels);
  const double nanos_per_row = kNanosPerElement * static_cast<double>(channels);
  pool.ParallelFor(rows, nanos_per_row, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += block_rows) {
      float* const block = data + first * channels;
      const int64_t size = std::min(block_rows, end - first) * channels;
      for (float* row = block; row < block + size; row += channels)
        add({{row, bias}, row, channels});
      ApplySerially(block, size);
    }
  });
}

void Activation::ApplySerially(float* data, int64_t size) const {
  if (row_ != nullptr) row_({{data}, data, size, alpha_});
}

}  // namespace tensord
