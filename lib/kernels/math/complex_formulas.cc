#include "tensord/lib/kernels/math/complex_formulas.h"

#include <algorithm>
#include <cmath>
#include <complex>

#include "tensord/lib/kernels/math/formula_table.h"

namespace tensord {
namespace {

using Z = Complex128;

// Adding or subtracting 1 would lose the digits of a small argument.
Z Expm1(Z z) {
  const double half_sine = std::sin(z.imag() / 2);
  return {std::expm1(z.real()) * std::cos(z.imag()) - 2 * half_sine * half_sine,
          std::exp(z.real()) * std::sin(z.imag())};
}

Z Log1p(Z z) {
  if (!(std::norm(z) < 0.25)) return std::log(1.0 + z);
  return {std::log1p(2 * z.real() + std::norm(z)) / 2, std::arg(1.0 + z)};
}

constexpr auto kConj = [](Z z) { return std::conj(z); };
constexpr auto kSign = [](Z z) { return z == 0.0 ? Z() : z / std::abs(z); };
constexpr auto kReciprocal = [](Z z) { return 1.0 / z; };
constexpr auto kSqrt = [](Z z) { return std::sqrt(z); };
constexpr auto kRsqrt = [](Z z) { return 1.0 / std::sqrt(z); };
constexpr auto kExp = [](Z z) { return std::exp(z); };
constexpr auto kExpm1 = [](Z z) { return Expm1(z); };
constexpr auto kLog = [](Z z) { return std::log(z); };
constexpr auto kLog1p = [](Z z) { return Log1p(z); };
constexpr auto kSin = [](Z z) { return std::sin(z); };
constexpr auto kCos = [](Z z) { return std::cos(z); };
constexpr auto kTan = [](Z z) { return std::tan(z); };
constexpr auto kAsin = [](Z z) { return std::asin(z); };
constexpr auto kAcos = [](Z z) { return std::acos(z); };
constexpr auto kAtan = [](Z z) { return std::atan(z); };
constexpr auto kSinh = [](Z z) { return std::sinh(z); };
constexpr auto kCosh = [](Z z) { return std::cosh(z); };
constexpr auto kTanh = [](Z z) { return std::tanh(z); };
constexpr auto kAsinh = [](Z z) { return std::asinh(z); };
constexpr auto kAcosh = [](Z z) { return std::acosh(z); };
constexpr auto kAtanh = [](Z z) { return std::atanh(z); };
constexpr auto kSigmoid = [](Z z) { return 1.0 / (1.0 + std::exp(-z)); };

constexpr auto kPower = [](Z x, Z y) { return std::pow(x, y); };
constexpr auto kSquaredDifference = [](Z x, Z y) { return Z(std::norm(x - y)); };
constexpr auto kDivNoNan = [](Z x, Z y) { return y == 0.0 ? Z() : x / y; };
constexpr auto kMulNoNan = [](Z x, Z y) { return y == 0.0 ? Z() : x * y; };
constexpr auto kXdivy = [](Z x, Z y) { return x == 0.0 ? Z() : x / y; };
constexpr auto kXlogy = [](Z x, Z y) { return x == 0.0 ? Z() : x * std::log(y); };
constexpr auto kXlog1py = [](Z x, Z y) { return x == 0.0 ? Z() : x * Log1p(y); };
constexpr auto kClip = [](Z x, Z low, Z high) {
  return Z(std::max(std::min(x.real(), high.real()), low.real()),
           std::max(std::min(x.imag(), high.imag()), low.imag()));
};

// As in gradient_formulas.cc. The client conjugates `y` for the last two, but not for the others.
constexpr auto kReciprocalGrad = [](Z y, Z dy) { return dy == 0.0 ? Z() : -dy * std::conj(y * y); };
constexpr auto kSqrtGrad = [](Z y, Z dy) { return dy == 0.0 ? Z() : dy / 2.0 / std::conj(y); };
constexpr auto kRsqrtGrad = [](Z y, Z dy) {
  return dy == 0.0 ? Z() : dy / -2.0 * std::conj(y * y * y);
};
constexpr auto kTanhGrad = [](Z y, Z dy) { return dy * (1.0 - y * y); };
constexpr auto kSigmoidGrad = [](Z y, Z dy) { return dy * y * (1.0 - y); };

constexpr Types<Complex128, Complex64> kTypes;

template <const auto& kFunction>
constexpr Formula OfOne(const char* op) {
  return Unary<kFunction>(op, kTypes).Slow();
}

template <const auto& kFunction>
constexpr Formula OfTwo(const char* op, Formula::Form form = Formula::Form::kBroadcast) {
  return Binary<kFunction>(op, kTypes, form).Slow();
}

constexpr auto kSameSize = Formula::Form::kSameSize;

constexpr Formula kFormulas[] = {
    Unary<kConj>("Conj", kTypes),
    OfOne<kSign>("Sign"),
    OfOne<kReciprocal>("Reciprocal"),
    OfOne<kReciprocal>("Inv"),
    OfOne<kSqrt>("Sqrt"),
    OfOne<kRsqrt>("Rsqrt"),
    OfOne<kExp>("Exp"),
    OfOne<kExpm1>("Expm1"),
    OfOne<kLog>("Log"),
    OfOne<kLog1p>("Log1p"),
    OfOne<kSin>("Sin"),
    OfOne<kCos>("Cos"),
    OfOne<kTan>("Tan"),
    OfOne<kAsin>("Asin"),
    OfOne<kAcos>("Acos"),
    OfOne<kAtan>("Atan"),
    OfOne<kSinh>("Sinh"),
    OfOne<kCosh>("Cosh"),
    OfOne<kTanh>("Tanh"),
    OfOne<kAsinh>("Asinh"),
    OfOne<kAcosh>("Acosh"),
    OfOne<kAtanh>("Atanh"),
    OfOne<kSigmoid>("Sigmoid"),
    OfTwo<kPower>("Pow"),
    OfTwo<kSquaredDifference>("SquaredDifference"),
    OfTwo<kDivNoNan>("DivNoNan"),
    OfTwo<kMulNoNan>("MulNoNan"),
    OfTwo<kXdivy>("Xdivy"),
    OfTwo<kXlogy>("Xlogy"),
    OfTwo<kXlog1py>("Xlog1py"),
    Ternary<kClip>("ClipByValue", kTypes, Formula::Form::kBounds),
    OfTwo<kReciprocalGrad>("ReciprocalGrad", kSameSize),
    OfTwo<kReciprocalGrad>("InvGrad", kSameSize),
    OfTwo<kSqrtGrad>("SqrtGrad", kSameSize),
    OfTwo<kRsqrtGrad>("RsqrtGrad", kSameSize),
    OfTwo<kTanhGrad>("TanhGrad", kSameSize),
    OfTwo<kSigmoidGrad>("SigmoidGrad", kSameSize),
};

}  // namespace

absl::Span<const Formula> ComplexFormulas() { return kFormulas; }

}  // namespace tensord
