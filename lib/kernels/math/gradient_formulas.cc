#include "tensord/lib/kernels/math/gradient_formulas.h"

#include <cmath>

#include "tensord/lib/kernels/math/formula_table.h"
#include "tensord/lib/kernels/math/selu.h"

namespace tensord {
namespace {

// `x` is the function's argument, `y` its value, and `dy` the gradient with respect to that. Where
// the slope can be infinite, a zero gradient stays zero.
constexpr auto kReciprocal = [](auto y, auto dy) { return dy == 0 ? 0 : -dy * y * y; };
constexpr auto kSqrt = [](auto y, auto dy) { return dy == 0 ? 0 : dy / 2 / y; };
constexpr auto kRsqrt = [](auto y, auto dy) { return dy == 0 ? 0 : dy * y / -2 * (y * y); };
constexpr auto kTanh = [](auto y, auto dy) { return dy * (1 - y * y); };
constexpr auto kSigmoid = [](auto y, auto dy) { return dy * y * (1 - y); };

// Stock masks by multiplying, so an infinite gradient does not vanish.
constexpr auto kRelu = [](auto dy, auto x) { return dy * static_cast<decltype(dy)>(x > 0); };
constexpr auto kRelu6 = [](auto dy, auto x) {
  return dy * static_cast<decltype(dy)>(x > 0 && x < 6);
};
constexpr auto kLeakyRelu = [](auto dy, auto x, float slope) { return x > 0 ? dy : dy * slope; };
constexpr auto kElu = [](auto dy, auto y) { return y < 0 ? dy * (y + 1) : dy; };
constexpr auto kSelu = [](auto dy, auto y) {
  return dy * static_cast<decltype(dy)>(y < 0 ? y + kSeluScaleAlpha : kSeluScale);
};
constexpr auto kSoftplus = [](auto dy, auto x) { return dy / (1 + std::exp(-x)); };
constexpr auto kSoftsign = [](auto dy, auto x) {
  return dy / ((std::abs(x) + 1) * (std::abs(x) + 1));
};

constexpr auto kSameSize = Formula::Form::kSameSize;
constexpr auto kSameShape = Formula::Form::kSameShape;

constexpr Formula kFormulas[] = {
    Binary<kReciprocal>("ReciprocalGrad", kFloatTypes, kSameSize),
    Binary<kReciprocal>("InvGrad", kFloatTypes, kSameSize),
    Binary<kSqrt>("SqrtGrad", kFloatTypes, kSameSize),
    Binary<kRsqrt>("RsqrtGrad", kFloatTypes, kSameSize),
    Binary<kTanh>("TanhGrad", kFloatTypes, kSameSize),
    Binary<kSigmoid>("SigmoidGrad", kFloatTypes, kSameSize),
    Binary<kRelu>("ReluGrad", kRealTypes, kSameShape),
    Binary<kRelu6>("Relu6Grad", kRealTypes, kSameShape),
    Binary<kLeakyRelu>("LeakyReluGrad", kFloatTypes, kSameShape),
    Binary<kElu>("EluGrad", kFloatTypes, kSameShape),
    Binary<kSelu>("SeluGrad", kFloatTypes, kSameShape),
    Binary<kSoftplus>("SoftplusGrad", kFloatTypes, kSameShape).Slow(),
    Binary<kSoftsign>("SoftsignGrad", kFloatTypes, kSameShape),
};

}  // namespace

absl::Span<const Formula> GradientFormulas() { return kFormulas; }

}  // namespace tensord
