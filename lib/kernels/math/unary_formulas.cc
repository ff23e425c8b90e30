#include "tensord/lib/kernels/math/unary_formulas.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "tensord/lib/kernels/math/formula_table.h"
#include "tensord/lib/kernels/math/selu.h"
#include "tensord/lib/kernels/math/wrapping.h"

namespace tensord {
namespace {

// Reflects a negative argument, steps up with psi(x) = psi(x + 1) - 1 / x, and ends with the
// asymptotic series, whose coefficients are the Bernoulli numbers B(2k) / 2k.
double Digamma(double x) {
  double sum = 0;
  if (x <= 0) {
    if (x == std::floor(x)) return std::numeric_limits<double>::quiet_NaN();
    sum = -M_PI / std::tan(M_PI * (x - std::round(x)));
    x = 1 - x;
  }
  while (x < 10) sum -= 1 / x++;
  double series = 0;
  for (const double coefficient :
       {1.0 / 12, -691.0 / 32760, 1.0 / 132, -1.0 / 240, 1.0 / 252, -1.0 / 120, 1.0 / 12}) {
    series = (series + coefficient) / (x * x);
  }
  return sum + std::log(x) - 0.5 / x - series;
}

constexpr auto kAbs = [](auto x) {
  if constexpr (std::is_integral_v<decltype(x)>) {
    return x < 0 ? kNegate(x) : x;
  } else {
    return std::abs(x);
  }
};
constexpr auto kSign = [](auto x) -> decltype(x) { return x > 0 ? 1 : x < 0 ? -1 : x; };
constexpr auto kSquare = [](auto x) { return kMultiply(x, x); };
constexpr auto kReciprocal = [](auto x) { return 1 / x; };
constexpr auto kSqrt = [](auto x) { return std::sqrt(x); };
constexpr auto kRsqrt = [](auto x) { return 1 / std::sqrt(x); };
constexpr auto kFloor = [](auto x) { return std::floor(x); };
constexpr auto kCeil = [](auto x) { return std::ceil(x); };
constexpr auto kRound = [](auto x) {
  if constexpr (std::is_integral_v<decltype(x)>) {
    return x;
  } else {
    return std::rint(x);
  }
};

constexpr auto kExp = [](auto x) { return std::exp(x); };
constexpr auto kExpm1 = [](auto x) { return std::expm1(x); };
constexpr auto kLog = [](auto x) { return std::log(x); };
constexpr auto kLog1p = [](auto x) { return std::log1p(x); };
constexpr auto kSin = [](auto x) { return std::sin(x); };
constexpr auto kCos = [](auto x) { return std::cos(x); };
constexpr auto kTan = [](auto x) { return std::tan(x); };
constexpr auto kAsin = [](auto x) { return std::asin(x); };
constexpr auto kAcos = [](auto x) { return std::acos(x); };
constexpr auto kAtan = [](auto x) { return std::atan(x); };
constexpr auto kSinh = [](auto x) { return std::sinh(x); };
constexpr auto kCosh = [](auto x) { return std::cosh(x); };
constexpr auto kTanh = [](auto x) { return std::tanh(x); };
constexpr auto kAsinh = [](auto x) { return std::asinh(x); };
constexpr auto kAcosh = [](auto x) { return std::acosh(x); };
constexpr auto kAtanh = [](auto x) { return std::atanh(x); };
constexpr auto kErf = [](auto x) { return std::erf(x); };
constexpr auto kErfc = [](auto x) { return std::erfc(x); };
constexpr auto kDigamma = [](auto x) { return static_cast<decltype(x)>(Digamma(x)); };
constexpr auto kLgamma = [](auto x) {
  int sign = 0;  // std::lgamma would write it to a global.
  return static_cast<decltype(x)>(lgamma_r(x, &sign));
};

constexpr auto kIsNan = [](auto x) { return std::isnan(x); };
constexpr auto kIsInf = [](auto x) { return std::isinf(x); };
constexpr auto kIsFinite = [](auto x) { return std::isfinite(x); };
constexpr auto kNot = [](bool x) { return !x; };
constexpr auto kInvert = [](auto x) { return ~x; };

constexpr auto kSigmoid = [](auto x) { return 1 / (1 + std::exp(-x)); };
constexpr auto kRelu = [](auto x) { return std::max<decltype(x)>(x, 0); };
constexpr auto kRelu6 = [](auto x) { return std::min<decltype(x)>(kRelu(x), 6); };
constexpr auto kLeakyRelu = [](auto x, float slope) { return x > 0 ? x : x * slope; };
constexpr auto kElu = [](auto x) { return x < 0 ? std::exp(x) - 1 : x; };
constexpr auto kSelu = [](auto x) {
  return kElu(x) * static_cast<decltype(x)>(x < 0 ? kSeluScaleAlpha : kSeluScale);
};
constexpr auto kSoftplus = [](auto x) { return kRelu(x) + std::log1p(std::exp(-std::abs(x))); };
constexpr auto kSoftsign = [](auto x) { return x / (std::abs(x) + 1); };
constexpr auto kSwish = [](auto x) { return x * kSigmoid(x); };
constexpr auto kMish = [](auto x) { return x * std::tanh(kSoftplus(x)); };

constexpr auto kSignedTypes = kFloatTypes | kIndexTypes | Types<int8_t, int16_t>();

constexpr Formula kFormulas[] = {
    Unary<kAbs>("Abs", kSignedTypes),
    Unary<kNegate>("Neg", kSignedTypes | kComplexTypes),
    Unary<kSign>("Sign", kSignedTypes),
    Unary<kSquare>("Square", kNumberTypes),
    Unary<kReciprocal>("Reciprocal", kFloatTypes),
    Unary<kReciprocal>("Inv", kFloatTypes),
    Unary<kSqrt>("Sqrt", kFloatTypes),
    Unary<kRsqrt>("Rsqrt", kFloatTypes),
    Unary<kFloor>("Floor", kFloatTypes),
    Unary<kCeil>("Ceil", kFloatTypes),
    Unary<kRound>("Rint", kFloatTypes),
    Unary<kRound>("Round", kSignedTypes),

    Unary<kExp>("Exp", kFloatTypes).Slow(),
    Unary<kExpm1>("Expm1", kFloatTypes).Slow(),
    Unary<kLog>("Log", kFloatTypes).Slow(),
    Unary<kLog1p>("Log1p", kFloatTypes).Slow(),
    Unary<kSin>("Sin", kFloatTypes).Slow(),
    Unary<kCos>("Cos", kFloatTypes).Slow(),
    Unary<kTan>("Tan", kFloatTypes).Slow(),
    Unary<kAsin>("Asin", kFloatTypes).Slow(),
    Unary<kAcos>("Acos", kFloatTypes).Slow(),
    Unary<kAtan>("Atan", kFloatTypes).Slow(),
    Unary<kSinh>("Sinh", kFloatTypes).Slow(),
    Unary<kCosh>("Cosh", kFloatTypes).Slow(),
    Unary<kTanh>("Tanh", kFloatTypes).Slow(),
    Unary<kAsinh>("Asinh", kFloatTypes).Slow(),
    Unary<kAcosh>("Acosh", kFloatTypes).Slow(),
    Unary<kAtanh>("Atanh", kFloatTypes).Slow(),
    Unary<kErf>("Erf", kFloatTypes).Slow(),
    Unary<kErfc>("Erfc", kFloatTypes).Slow(),
    Unary<kDigamma>("Digamma", kFloatTypes).Slow(),
    Unary<kLgamma>("Lgamma", kFloatTypes).Slow(),

    Unary<kIsNan>("IsNan", kFloatTypes),
    Unary<kIsInf>("IsInf", kFloatTypes),
    Unary<kIsFinite>("IsFinite", kFloatTypes),
    Unary<kNot>("LogicalNot", Types<bool>()),
    Unary<kInvert>("Invert", kIntegerTypes),

    Unary<kSigmoid>("Sigmoid", kFloatTypes).Slow(),
    Unary<kRelu>("Relu", kRealTypes),
    Unary<kRelu6>("Relu6", kRealTypes),
    Unary<kLeakyRelu>("LeakyRelu", kFloatTypes),
    Unary<kElu>("Elu", kFloatTypes).Slow(),
    Unary<kSelu>("Selu", kFloatTypes).Slow(),
    Unary<kSoftplus>("Softplus", kFloatTypes).Slow(),
    Unary<kSoftsign>("Softsign", kFloatTypes),
    Unary<kSwish>("_MklSwish", kFloatTypes).Slow(),
    Unary<kMish>("_MklFusedMish", kFloatTypes).Slow(),
};

}  // namespace

absl::Span<const Formula> UnaryFormulas() { return kFormulas; }

}  // namespace tensord
