#include "tensord/lib/kernels/image/sampling_kernel.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "absl/strings/match.h"

namespace tensord {
namespace {

template <int kLobes>
float Lanczos(float x) {
  if (x > kLobes) return 0;
  if (x <= 1e-3F) return 1;
  const float angle = static_cast<float>(M_PI) * x;
  return kLobes * std::sin(angle) * std::sin(angle / kLobes) / (angle * angle);
}

// With a deviation of one half, cut off at three of those.
float Gaussian(float x) { return x < 1.5F ? std::exp(-2 * x * x) : 0; }

float Box(float x) { return x == 0.5F ? 0.5F : static_cast<float>(x < 0.5F); }

float Triangle(float x) { return std::max(1 - x, 0.0F); }

// The family of Mitchell and Netravali (1988), with B and C in sixths.
template <int kB, int kC>
float Cubic(float x) {
  const float b = kB / 6.0F;
  const float c = kC / 6.0F;
  if (x >= 2) return 0;
  if (x < 1) return ((2 - 1.5F * b - c) * x + (2 * b + c - 3)) * x * x + (1 - b / 3);
  return (((-b / 6 - c) * x + (b + 5 * c)) * x - (2 * b + 8 * c)) * x + (4 * b / 3 + 4 * c);
}

constexpr std::pair<std::string_view, SamplingKernel> kKernels[] = {
    {"lanczos1", {1, Lanczos<1>}},
    {"lanczos3", {3, Lanczos<3>}},
    {"lanczos5", {5, Lanczos<5>}},
    {"gaussian", {1.5F, Gaussian}},
    {"box", {1, Box}},
    {"triangle", {1, Triangle}},
    {"keyscubic", {2, Cubic<0, 3>}},
    {"mitchellcubic", {2, Cubic<2, 2>}},
};

}  // namespace

absl::StatusOr<SamplingKernel> SamplingKernel::Named(std::string_view name) {
  for (const auto& [known, kernel] : kKernels) {
    if (absl::EqualsIgnoreCase(name, known)) return kernel;
  }
  return InvalidArgument("Unrecognized kernel type: ", name);
}

Filter SamplingKernel::MakeFilter(int64_t input_size, int64_t output_size, Motion motion) const {
  const float step = 1 / motion.scale;
  const float stretch = motion.antialiases ? std::max(step, 1.0F) : 1;
  const auto pixel_at = [&](float position) {
    return static_cast<int64_t>(std::clamp(position, 0.0F, static_cast<float>(input_size - 1)));
  };
  Filter filter;
  filter.taps.resize(output_size);
  for (int64_t i = 0; i < output_size; ++i) {
    const float center = (static_cast<float>(i) + 0.5F) * step - step * motion.translation;
    if (!(center >= 0 && center <= static_cast<float>(input_size))) continue;
    std::vector<Filter::Tap>& taps = filter.taps[i];
    const int64_t last = pixel_at(std::floor(center + radius * stretch - 0.5F));
    float total = 0;
    for (int64_t x = pixel_at(std::ceil(center - radius * stretch - 0.5F)); x <= last; ++x) {
      const float distance = std::abs(static_cast<float>(x) + 0.5F - center);
      taps.push_back({x, weight(distance * (1 / stretch))});
      total += taps.back().weight;
    }
    if (!std::isnormal(total)) taps.clear();
    for (Filter::Tap& tap : taps) tap.weight /= total;
  }
  return filter;
}

}  // namespace tensord
