// Elementwise formulas on one vector of floats, for float_simd.cc, which compiles them once for
// each instruction set. All are good to a few units in the last place, on the whole number line.
#if defined(TENSORD_LIB_KERNELS_MATH_FLOAT_FORMULAS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORD_LIB_KERNELS_MATH_FLOAT_FORMULAS_INL_H_
#undef TENSORD_LIB_KERNELS_MATH_FLOAT_FORMULAS_INL_H_
#else
#define TENSORD_LIB_KERNELS_MATH_FLOAT_FORMULAS_INL_H_
#endif

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"
#include "tensord/lib/kernels/math/selu.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using V = hn::Vec<Floats>;
inline constexpr Floats kFloats;
inline constexpr hn::RebindToUnsigned<Floats> kBits;
inline constexpr int64_t kLanes = hn::MaxLanes(kFloats);

namespace formula {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

HWY_INLINE V All(float value) { return hn::Set(kFloats, value); }

// Keeps NaN, which Highway's Min and Max need not.
HWY_INLINE V Clamp(V x, float low, float high) {
  return hn::IfThenElse(x < All(low), All(low), hn::IfThenElse(x > All(high), All(high), x));
}

// The coefficients start with the highest power's.
template <size_t kCount>
HWY_INLINE V Polynomial(V x, const float (&coefficients)[kCount]) {
  V sum = All(coefficients[0]);
  HWY_UNROLL(16)
  for (size_t i = 1; i < kCount; ++i) sum = hn::MulAdd(sum, x, All(coefficients[i]));
  return sum;
}

// Arithmetic.

HWY_INLINE V Sum(V x, V y) { return x + y; }
HWY_INLINE V Difference(V x, V y) { return x - y; }
HWY_INLINE V Product(V x, V y) { return x * y; }
HWY_INLINE V Quotient(V x, V y) { return x / y; }
HWY_INLINE V DivNoNan(V x, V y) { return hn::IfThenZeroElse(y == All(0), x / y); }
HWY_INLINE V Maximum(V x, V y) { return hn::IfThenElse(hn::Or(x < y, hn::IsNaN(y)), y, x); }
HWY_INLINE V Minimum(V x, V y) { return hn::IfThenElse(hn::Or(y < x, hn::IsNaN(y)), y, x); }
HWY_INLINE V SquaredDifference(V x, V y) { return (x - y) * (x - y); }
HWY_INLINE V Negative(V x) { return hn::Neg(x); }
HWY_INLINE V Magnitude(V x) { return hn::Abs(x); }
HWY_INLINE V Square(V x) { return x * x; }
HWY_INLINE V Reciprocal(V x) { return All(1) / x; }
HWY_INLINE V SquareRoot(V x) { return hn::Sqrt(x); }
HWY_INLINE V Rsqrt(V x) { return All(1) / hn::Sqrt(x); }
HWY_INLINE V RoundDown(V x) { return hn::Floor(x); }
HWY_INLINE V RoundUp(V x) { return hn::Ceil(x); }
HWY_INLINE V RoundToEven(V x) { return hn::Round(x); }
HWY_INLINE V Sign(V x) { return hn::IfThenElse(hn::Abs(x) > All(0), hn::CopySign(All(1), x), x); }

// Predicates.

HWY_INLINE auto AsBools(hn::Mask<Floats> mask) {
  const auto bits = hn::IfThenElseZero(hn::RebindMask(kBits, mask), hn::Set(kBits, 1));
  return hn::TruncateTo(hn::Rebind<uint8_t, Floats>(), bits);
}
HWY_INLINE auto Equal(V x, V y) { return AsBools(x == y); }
HWY_INLINE auto NotEqual(V x, V y) { return AsBools(hn::Not(x == y)); }
HWY_INLINE auto Less(V x, V y) { return AsBools(x < y); }
HWY_INLINE auto LessEqual(V x, V y) { return AsBools(x <= y); }
HWY_INLINE auto Greater(V x, V y) { return AsBools(x > y); }
HWY_INLINE auto GreaterEqual(V x, V y) { return AsBools(x >= y); }
HWY_INLINE auto Finite(V x) { return AsBools(hn::IsFinite(x)); }

// Conversions, with the 16-bit floats as their bits.

using Shorts = hn::Rebind<uint16_t, Floats>;

template <typename Narrow>
HWY_INLINE V Widen(hn::Vec<Shorts> bits) {
  return hn::PromoteTo(kFloats, hn::BitCast(hn::Rebind<Narrow, Floats>(), bits));
}
template <typename Narrow>
HWY_INLINE auto Shorten(V x) {
  return hn::BitCast(Shorts(), hn::DemoteTo(hn::Rebind<Narrow, Floats>(), x));
}

// Transcendental functions.

// exp(x) = 2^n exp(r) with n = round(x / ln 2), and exp(r) is a fit for |r| <= ln(2) / 2. Making
// 2^(n - 1) and doubling lets results run from zero to infinity; as in stock, none is subnormal.
HWY_INLINE V Exp(V x) {
  constexpr float kFit[] = {
      0.00139336504f, 0.00836318012f, 0.0416664649f, 0.16666577f, 0.500000001f, 1, 1};
  constexpr float kLn2High = 0.693359375f;  // Short enough for its product with n to be exact.
  constexpr float kLn2Low = M_LN2 - kLn2High;
  // Adding this rounds to a whole number, whose low bits are the biased exponent of 2^(n - 1).
  constexpr float kRounder = 0x1.8p23f + 126;
  x = Clamp(x, -87.5f, 88.8f);
  const V rounded = hn::MulAdd(x, All(M_LOG2E), All(kRounder));
  const V n = rounded - All(kRounder);
  const V r = hn::NegMulAdd(n, All(kLn2Low), hn::NegMulAdd(n, All(kLn2High), x));
  const V exp_r = Polynomial(r, kFit);
  return (exp_r + exp_r) * hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kBits, rounded)));
}

// Near zero the subtraction cancels, and the Taylor series takes over.
HWY_INLINE V Expm1(V x) {
  constexpr float kSeries[] = {1.f / 40320, 1.f / 5040, 1.f / 720, 1.f / 120,
                               1.f / 24,    1.f / 6,    1.f / 2,   1};
  return hn::IfThenElse(hn::Abs(x) < All(0.5f), x * Polynomial(x, kSeries), Exp(x) - All(1));
}

// Highway's logarithms hold only where the argument is positive and finite.
HWY_INLINE V LogEverywhere(V argument, V log) {
  const V unusual = hn::IfThenElse(argument == All(0), All(-kInfinity),
                                   hn::IfThenElse(argument < All(0), All(kNan), argument));
  return hn::IfThenElse(hn::And(argument > All(0), argument < All(kInfinity)), log, unusual);
}
HWY_INLINE V Log(V x) { return LogEverywhere(x, hn::Log(kFloats, x)); }
HWY_INLINE V Log1p(V x) { return LogEverywhere(x + All(1), hn::Log1p(kFloats, x)); }
HWY_INLINE V Xlogy(V x, V y) { return hn::IfThenElse(x == All(0), x, x * Log(y)); }
HWY_INLINE V Xlog1py(V x, V y) { return hn::IfThenElse(x == All(0), x, x * Log1p(y)); }

HWY_NOINLINE inline V PowerLaneByLane(V x, V y) {
  float bases[kLanes];
  float exponents[kLanes];
  hn::StoreU(x, kFloats, bases);
  hn::StoreU(y, kFloats, exponents);
  for (int64_t i = 0; i < kLanes; ++i) bases[i] = std::pow(bases[i], exponents[i]);
  return hn::LoadU(kFloats, bases);
}
// Most powers are squares and cubes, as in Gelu, or their derivatives.
HWY_INLINE V Power(V x, V y) {
  V product = All(1);
  for (const float n : {1.f, 2.f, 3.f}) product = hn::IfThenElse(y >= All(n), product * x, product);
  const auto is_product =
      hn::Or(hn::Or(y == All(0), y == All(1)), hn::Or(y == All(2), y == All(3)));
  if (hn::AllTrue(kFloats, is_product)) return product;
  return hn::IfThenElse(is_product, product, PowerLaneByLane(x, y));
}

// An odd function that is x P(x^2) / Q(x^2) up to `limit`, and rounds to 1 from there on. The
// coefficients below minimize the largest relative error, to 2e-8.
template <size_t kCount>
HWY_INLINE V Saturating(V x, float limit, const float (&p)[kCount], const float (&q)[kCount]) {
  const V ratio = x * Polynomial(x * x, p) / Polynomial(x * x, q);
  const auto is_saturated = hn::Or(hn::Abs(x) > All(limit), hn::Abs(ratio) > All(1));
  return hn::IfThenElse(is_saturated, hn::CopySign(All(1), x), ratio);
}

HWY_INLINE V Tanh(V x) {
  constexpr float kNumerator[] = {1.34198169e-08f, 2.06612586e-05f, 0.00349899582f, 0.1338398f, 1};
  constexpr float kDenominator[] = {7.8047272e-07f, 0.000329103796f, 0.0258902054f, 0.467173015f,
                                    1};
  return Saturating(x, 9, kNumerator, kDenominator);
}

HWY_INLINE V Erf(V x) {
  constexpr float kNumerator[] = {2.05388243e-06f, 0.000284339357f, 0.00374284878f,
                                  0.0526793405f,   0.189879761f,    1.12837917f};
  constexpr float kDenominator[] = {3.81022702e-05f, 0.00115693397f, 0.014924026f,
                                    0.11389148f,     0.5016095f,     1};
  return Saturating(x, 3.92f, kNumerator, kDenominator);
}

HWY_INLINE V Sigmoid(V x) { return Reciprocal(All(1) + Exp(hn::Neg(x))); }

HWY_INLINE bool AreSmallAngles(V x) {
  constexpr float kLargestAccurate = 39000;
  return hn::AllTrue(kFloats, hn::Abs(x) < All(kLargestAccurate));
}
HWY_NOINLINE inline V LaneByLane(V x, float (*function)(float)) {
  float lanes[kLanes];
  hn::StoreU(x, kFloats, lanes);
  for (float& lane : lanes) lane = function(lane);
  return hn::LoadU(kFloats, lanes);
}
HWY_INLINE V Sin(V x) { return AreSmallAngles(x) ? hn::Sin(kFloats, x) : LaneByLane(x, sinf); }
HWY_INLINE V Cos(V x) { return AreSmallAngles(x) ? hn::Cos(kFloats, x) : LaneByLane(x, cosf); }

// For z >= 0 and t = 2 / (2 + z), log(erfc(z) / t) + z^2 is smooth in t. This is its least-squares
// fit at Chebyshev nodes, in powers of t - 1/2, for z up to 10, where erfc underflows.
HWY_INLINE V Erfc(V x) {
  constexpr float kFit[] = {0.144930214f, -0.0286412161f, -0.262203031f, 0.108293251f,
                            0.279351285f, -0.157624114f,  -0.375064417f, 0.189365557f,
                            1.34528548f,  -0.671794059f};
  const V z = hn::Abs(x);
  const V t = All(2) / (All(2) + z);
  const V tail = t * Exp(hn::NegMulAdd(z, z, Polynomial(t - All(0.5f), kFit)));
  return hn::IfThenElse(x < All(0), All(2) - tail, tail);
}

// Activations.

HWY_INLINE V Relu(V x) { return hn::IfThenZeroElse(x < All(0), x); }
HWY_INLINE V Relu6(V x) { return Clamp(x, 0, 6); }
HWY_INLINE V LeakyRelu(V x, V slope) { return hn::IfThenElse(x > All(0), x, x * slope); }
HWY_INLINE V Elu(V x) { return hn::IfThenElse(x < All(0), Exp(x) - All(1), x); }
HWY_INLINE V Selu(V x) {
  return Elu(x) * hn::IfThenElse(x < All(0), All(kSeluScaleAlpha), All(kSeluScale));
}
HWY_INLINE V Softplus(V x) { return Relu(x) + hn::Log1p(kFloats, Exp(hn::Neg(hn::Abs(x)))); }
HWY_INLINE V Softsign(V x) { return x / (hn::Abs(x) + All(1)); }
HWY_INLINE V Swish(V x) { return x / (All(1) + Exp(hn::Neg(x))); }

// With e = exp(x), tanh(log(1 + e)) = e (e + 2) / (e (e + 2) + 2), which is 1 long before x = 20.
HWY_INLINE V Mish(V x) {
  const V e = Exp(hn::Min(x, All(20)));
  const V numerator = e * (e + All(2));
  return x * (numerator / (numerator + All(2)));
}

HWY_INLINE V GeluExact(V x) { return All(0.5f) * x * Erfc(x * All(-M_SQRT1_2)); }

// (1 + tanh(u)) / 2 = sigmoid(2 u), with u = sqrt(2 / pi) (x + 0.044715 x^3).
HWY_INLINE V GeluApproximate(V x) {
  return x * Sigmoid(All(M_2_SQRTPI * M_SQRT2) * hn::MulAdd(All(0.044715f) * x * x, x, x));
}

// Gradients. Stock masks by multiplying, so an infinite gradient does not vanish.

HWY_INLINE V TanhGrad(V y, V dy) { return dy * (All(1) - y * y); }
HWY_INLINE V SigmoidGrad(V y, V dy) { return dy * y * (All(1) - y); }
HWY_INLINE V ReluGrad(V dy, V x) { return dy * hn::IfThenElseZero(x > All(0), All(1)); }
HWY_INLINE V Relu6Grad(V dy, V x) {
  return dy * hn::IfThenElseZero(hn::And(x > All(0), x < All(6)), All(1));
}
HWY_INLINE V LeakyReluGrad(V dy, V x, V slope) {
  return hn::IfThenElse(x > All(0), dy, dy * slope);
}
HWY_INLINE V EluGrad(V dy, V y) { return hn::IfThenElse(y < All(0), dy * (y + All(1)), dy); }
HWY_INLINE V SeluGrad(V dy, V y) {
  return dy * hn::IfThenElse(y < All(0), y + All(kSeluScaleAlpha), All(kSeluScale));
}
HWY_INLINE V SoftplusGrad(V dy, V x) { return dy / (All(1) + Exp(hn::Neg(x))); }

}  // namespace formula
}  // namespace tensord::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // TENSORD_LIB_KERNELS_MATH_FLOAT_FORMULAS_INL_H_
