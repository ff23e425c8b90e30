// Elementwise formulas on one vector of floats, for float_simd.cc, which compiles them once for
// each instruction set. Highway's functions hold on part of the number line; these add the rest.
#if defined(TENSORD_LIB_KERNELS_MATH_FLOAT_FORMULAS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORD_LIB_KERNELS_MATH_FLOAT_FORMULAS_INL_H_
#undef TENSORD_LIB_KERNELS_MATH_FLOAT_FORMULAS_INL_H_
#else
#define TENSORD_LIB_KERNELS_MATH_FLOAT_FORMULAS_INL_H_
#endif

#include <cmath>
#include <cstddef>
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
inline constexpr int64_t kLanes = hn::MaxLanes(kFloats);

namespace formula {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

HWY_INLINE V All(float value) { return hn::Set(kFloats, value); }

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

// Transcendental functions.

HWY_INLINE V Exp(V x) {
  constexpr float kOverflows = 100;
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(kFloats, hn::Min(x, All(kOverflows))));
}

// Given a logarithm that is right where its argument is positive and finite.
HWY_INLINE V LogEverywhere(V argument, V log) {
  const V unusual = hn::IfThenElse(argument == All(0), All(-kInfinity),
                                   hn::IfThenElse(argument < All(0), All(kNan), argument));
  return hn::IfThenElse(hn::And(argument > All(0), argument < All(kInfinity)), log, unusual);
}
HWY_INLINE V Log(V x) { return LogEverywhere(x, hn::Log(kFloats, x)); }
HWY_INLINE V Log1p(V x) { return LogEverywhere(x + All(1), hn::Log1p(kFloats, x)); }

HWY_INLINE V Tanh(V x) { return hn::IfThenElse(hn::IsNaN(x), x, hn::Tanh(kFloats, x)); }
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

// Near zero 1 - erfc cancels, and the Taylor series takes over.
HWY_INLINE V Erf(V x) {
  constexpr float kSeries[] = {1.f / 9360, -1.f / 1320, 1.f / 216, -1.f / 42,
                               1.f / 10,   -1.f / 3,    1};
  const V near_zero = All(M_2_SQRTPI) * x * Polynomial(x * x, kSeries);
  return hn::IfThenElse(hn::Abs(x) < All(0.6f), near_zero,
                        hn::CopySign(All(1) - Erfc(hn::Abs(x)), x));
}

// Activations.

HWY_INLINE V Relu(V x) { return hn::IfThenZeroElse(x < All(0), x); }
HWY_INLINE V Relu6(V x) { return hn::IfThenElse(x > All(6), All(6), Relu(x)); }
HWY_INLINE V LeakyRelu(V x, V slope) { return hn::IfThenElse(x > All(0), x, x * slope); }
HWY_INLINE V Elu(V x) { return hn::IfThenElse(x < All(0), hn::Exp(kFloats, x) - All(1), x); }
HWY_INLINE V Selu(V x) {
  return Elu(x) * hn::IfThenElse(x < All(0), All(kSeluScaleAlpha), All(kSeluScale));
}
HWY_INLINE V Softplus(V x) {
  return Relu(x) + hn::Log1p(kFloats, hn::Exp(kFloats, hn::Neg(hn::Abs(x))));
}
HWY_INLINE V Softsign(V x) { return x / (hn::Abs(x) + All(1)); }
HWY_INLINE V Swish(V x) { return x / (All(1) + Exp(hn::Neg(x))); }

// With e = exp(x), tanh(log(1 + e)) = e (e + 2) / (e (e + 2) + 2), which is 1 long before x = 20.
HWY_INLINE V Mish(V x) {
  const V e = hn::Exp(kFloats, hn::Min(x, All(20)));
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
