#include "tensord/lib/kernels/random/class_totals.h"

#include <limits>
#include <numeric>

#include "tensord/lib/kernels/math/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lib/kernels/random/class_totals.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
// These must follow it.
#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Scaled so that the largest is 1.
void Exponentiate(double* values, size_t size) {
  constexpr double kLeastExponent = -700;
  const hn::ScalableTag<double> d;
  const size_t lanes = hn::Lanes(d);
  const auto lowest = hn::Set(d, std::numeric_limits<double>::lowest());
  auto largest = lowest;
  for (size_t i = 0; i < size; i += lanes) {
    const auto x =
        size - i >= lanes ? hn::LoadU(d, values + i) : hn::LoadNOr(lowest, d, values + i, size - i);
    largest = hn::Max(largest, hn::IfThenElse(hn::IsFinite(x), x, lowest));
  }
  largest = hn::MaxOfLanes(d, largest);
  for (size_t i = 0; i < size; i += lanes) {
    const bool is_whole = size - i >= lanes;
    const auto x = is_whole ? hn::LoadU(d, values + i) : hn::LoadN(d, values + i, size - i);
    const auto exponent = x - largest;
    const auto counts = hn::And(hn::IsFinite(x), exponent > hn::Set(d, kLeastExponent));
    const auto weight =
        hn::IfThenElseZero(counts, hn::Exp(d, hn::IfThenElseZero(counts, exponent)));
    is_whole ? hn::StoreU(weight, d, values + i) : hn::StoreN(weight, d, values + i, size - i);
  }
}

}  // namespace
}  // namespace tensord::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord {

HWY_EXPORT(Exponentiate);

void AccumulateLogits(absl::Span<double> values) {
  HWY_DYNAMIC_DISPATCH(Exponentiate)(values.data(), values.size());
  std::partial_sum(values.begin(), values.end(), values.begin());
}

}  // namespace tensord
#endif  // HWY_ONCE
