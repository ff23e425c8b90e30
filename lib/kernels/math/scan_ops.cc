#include "tensord/lib/kernels/math/scan_ops.h"

#include <algorithm>
#include <cstdint>

#include <cmath>
#include <limits>
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/compute_type.h"
#include "tensord/lib/kernels/math/strips.h"
#include "tensord/lib/kernels/math/widen.h"
#include "tensord/lib/kernels/math/wrapping.h"

namespace tensord {
namespace {

constexpr double kZero = 0;
constexpr double kOne = 1;
constexpr double kLogOfZero = -std::numeric_limits<double>::infinity();

constexpr auto kAddLogs = [](auto x, auto y) {
  if (x == y && std::isinf(x)) return x;
  return (x < y ? y : x) + std::log1p(std::exp(-std::abs(x - y)));
};

// `result` may share its elements with `x`.
template <typename Stored, const auto& kCombine, const double& kIdentity>
void ScanStrip(const Tensor& x, Strip strip, bool is_exclusive, Tensor& result) {
  using T = WideType<Stored>;
  const Stored* const in = x.data<Stored>() + strip.start;
  Stored* const out = result.mutable_data<Stored>() + strip.start;
  const auto step = [&](T& total, int64_t at) {
    const T before = total;
    total = kCombine(before, Widen(in[at]));
    out[at] = static_cast<Stored>(is_exclusive ? before : total);
  };
  if (strip.columns == 1) {  // The total stays in a register.
    T total = T(kIdentity);
    for (int64_t row = 0; row < strip.rows; ++row) step(total, row * strip.row_step);
    return;
  }
  T totals[Strip::kMaxColumns];
  std::fill_n(totals, strip.columns, T(kIdentity));
  for (int64_t row = 0; row < strip.rows; ++row) {
    for (int64_t column = 0; column < strip.columns; ++column) {
      step(totals[column], row * strip.row_step + column);
    }
  }
}

struct Scan {
  explicit Scan(const Attrs& attrs)
      : is_exclusive(attrs.Bool("exclusive")), is_reverse(attrs.Bool("reverse")) {
    if (attrs.op() == "CumulativeLogsumexp") {
      attrs.Reject(VisitType(kFloatTypes, ElementType(attrs), [&](auto tag) {
        scan_strip = ScanStrip<TypeOf<decltype(tag)>, kAddLogs, kLogOfZero>;
      }));
      return;
    }
    const bool is_sum = attrs.op() == "Cumsum";
    attrs.Reject(VisitType(kNumberTypes, ElementType(attrs), [&](auto tag) {
      using T = TypeOf<decltype(tag)>;
      scan_strip = is_sum ? ScanStrip<T, kAdd, kZero> : ScanStrip<T, kMultiply, kOne>;
    }));
  }

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& x,
                                    const Tensor& axis_input) const {
    ASSIGN_OR_RETURN(const int64_t given, ReadScalar(axis_input, "axis"));
    if (given < -x.rank() || given >= x.rank()) {
      return InvalidArgument("Expected scan axis in the range [", -x.rank(), ", ", x.rank(),
                             "), but got ", given);
    }
    const auto axis = static_cast<int>(given < 0 ? given + x.rank() : given);
    if (x.num_elements() == 0) return x;
    ASSIGN_OR_RETURN(Tensor result, context.ReuseOrAllocate({0}, x.dtype(), x.shape()));
    ForEachStrip(x.shape(), axis, context.pool(), [&](Strip strip) {
      if (is_reverse) {
        strip.start += (strip.rows - 1) * strip.row_step;
        strip.row_step = -strip.row_step;
      }
      scan_strip(x, strip, is_exclusive, result);
    });
    return result;
  }

  bool is_exclusive;
  bool is_reverse;
  void (*scan_strip)(const Tensor&, Strip, bool, Tensor&) = nullptr;
};

}  // namespace

void RegisterScanOps(OpRegistry& ops) {
  ops.Add<Scan>("Cumsum", kNumberTypes).Add<Scan>("Cumprod", kNumberTypes);
  ops.Add<Scan>("CumulativeLogsumexp", kFloatTypes);
}

}  // namespace tensord
