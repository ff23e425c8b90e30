#include "tensord/lib/kernels/math/float_simd.h"

#include <cstdint>
#include <string_view>

#include "tensord/lib/kernels/math/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lib/kernels/math/float_simd.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "tensord/lib/kernels/math/float_formulas-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::HWY_NAMESPACE {
namespace {

using formula::All;

// A formula with one argument more than it has operands takes the row's parameter there.
template <typename Result, typename... Arguments, typename... Operands>
HWY_INLINE Result Call(Result (*function)(Arguments...), V parameter, Operands... operands) {
  if constexpr (sizeof...(Arguments) > sizeof...(Operands)) {
    return function(operands..., parameter);
  } else {
    return function(operands...);
  }
}

template <auto kFormula, typename... Ins>
HWY_INLINE void Map(const Row& row, const Ins*... in) {
  const V parameter = All(row.parameter);
  using Result = decltype(Call(kFormula, parameter, hn::LoadU(hn::Rebind<Ins, Floats>(), in)...));
  constexpr hn::DFromV<Result> kResults;
  auto* const out = static_cast<hn::TFromV<Result>*>(row.out);
  const int64_t size = row.size;
  int64_t i = 0;
  for (; i + kLanes <= size; i += kLanes) {
    const Result result =
        Call(kFormula, parameter, hn::LoadU(hn::Rebind<Ins, Floats>(), in + i)...);
    hn::StoreU(result, kResults, out + i);
  }
  if (const int64_t rest = size - i; rest > 0) {
    const Result result =
        Call(kFormula, parameter, hn::LoadN(hn::Rebind<Ins, Floats>(), in + i, rest)...);
    hn::StoreN(result, kResults, out + i, rest);
  }
}

template <auto kFormula, typename In = float>
HWY_FLATTEN void Unary(const Row& row) {
  Map<kFormula>(row, static_cast<const In*>(row.in[0]));
}

template <auto kFormula>
HWY_FLATTEN void Binary(const Row& row) {
  Map<kFormula>(row, static_cast<const float*>(row.in[0]), static_cast<const float*>(row.in[1]));
}

// Where there is no instruction for them, Highway's conversions of half leave out infinity and NaN.
#if HWY_ARCH_X86 && HWY_TARGET > HWY_AVX2
template <typename From, typename To>
void ConvertEach(const Row& row) {
  for (int64_t i = 0; i < row.size; ++i) {
    static_cast<To*>(row.out)[i] = static_cast<To>(static_cast<const From*>(row.in[0])[i]);
  }
}
constexpr RowFunction kFromHalf = ConvertEach<_Float16, float>;
constexpr RowFunction kToHalf = ConvertEach<float, _Float16>;
#else
constexpr RowFunction kFromHalf = Unary<formula::Widen<hwy::float16_t>, uint16_t>;
constexpr RowFunction kToHalf = Unary<formula::Shorten<hwy::float16_t>>;
#endif

struct Summing {
  static constexpr float kIdentity = 0;
  static V Step(V total, V x) { return total + x; }
  static V Merge(V a, V b) { return a + b; }
  static float Finish(V lanes) { return hn::ReduceSum(kFloats, lanes); }
};

struct SummingSquares : Summing {
  static V Step(V total, V x) { return hn::MulAdd(x, x, total); }
};

template <bool kIsMax>
struct Extremizing {
  static constexpr float kIdentity = kIsMax ? -formula::kInfinity : formula::kInfinity;
  static V Step(V best, V x) {
    return kIsMax ? formula::Maximum(best, x) : formula::Minimum(best, x);
  }
  static V Merge(V a, V b) { return Step(a, b); }
  static float Finish(V lanes) {
    if (!hn::AllFalse(kFloats, hn::IsNaN(lanes))) return formula::kNan;
    return kIsMax ? hn::ReduceMax(kFloats, lanes) : hn::ReduceMin(kFloats, lanes);
  }
};

template <typename Folding>
HWY_INLINE float FoldRow(const float* x, int64_t size) {
  const V identity = All(Folding::kIdentity);
  V a = identity;
  int64_t i = 0;
  if (size >= 4 * kLanes) {  // Four chains hide the latency of a step.
    V b = identity;
    V c = identity;
    V d = identity;
    for (; i + 4 * kLanes <= size; i += 4 * kLanes) {
      a = Folding::Step(a, hn::LoadU(kFloats, x + i));
      b = Folding::Step(b, hn::LoadU(kFloats, x + i + kLanes));
      c = Folding::Step(c, hn::LoadU(kFloats, x + i + 2 * kLanes));
      d = Folding::Step(d, hn::LoadU(kFloats, x + i + 3 * kLanes));
    }
    a = Folding::Merge(Folding::Merge(a, b), Folding::Merge(c, d));
  }
  for (; i + kLanes <= size; i += kLanes) a = Folding::Step(a, hn::LoadU(kFloats, x + i));
  if (i < size) a = Folding::Step(a, hn::LoadNOr(identity, kFloats, x + i, size - i));
  return Folding::Finish(a);
}

template <typename Folding>
void Fold(const void* in, int64_t rows, int64_t length, void* out) {
  for (int64_t row = 0; row < rows; ++row) {
    static_cast<float*>(out)[row] =
        FoldRow<Folding>(static_cast<const float*>(in) + row * length, length);
  }
}

// The last, partial vector waits in a register: reading back a masked store stalls.
ExpSum<float> Softmax(const float* x, int64_t size, float* out) {
  const float max = FoldRow<Extremizing<true>>(x, size);
  const int64_t whole = (size - 1) / kLanes * kLanes;
  const int64_t rest = size - whole;
  const V last =
      formula::Exp(hn::LoadNOr(All(-formula::kInfinity), kFloats, x + whole, rest) - All(max));
  V sums = last;
  for (int64_t i = 0; i < whole; i += kLanes) {
    const V exp = formula::Exp(hn::LoadU(kFloats, x + i) - All(max));
    hn::StoreU(exp, kFloats, out + i);
    sums += exp;
  }
  const float sum = hn::ReduceSum(kFloats, sums);
  const V scale = All(1 / sum);
  for (int64_t i = 0; i < whole; i += kLanes)
    hn::StoreU(hn::LoadU(kFloats, out + i) * scale, kFloats, out + i);
  hn::StoreN(last * scale, kFloats, out + whole, rest);
  return {max, sum};
}

constexpr FloatSimd::NamedRow kRows[] = {
    {"Add", Binary<formula::Sum>},
    {"AddV2", Binary<formula::Sum>, Fold<Summing>},
    {"Sub", Binary<formula::Difference>},
    {"Mul", Binary<formula::Product>},
    {"Div", Binary<formula::Quotient>},
    {"RealDiv", Binary<formula::Quotient>},
    {"DivNoNan", Binary<formula::DivNoNan>},
    {"Maximum", Binary<formula::Maximum>, Fold<Extremizing<true>>},
    {"Minimum", Binary<formula::Minimum>, Fold<Extremizing<false>>},
    {"SquaredDifference", Binary<formula::SquaredDifference>},
    {"Neg", Unary<formula::Negative>},
    {"Abs", Unary<formula::Magnitude>},
    {"Square", Unary<formula::Square>},
    {"Reciprocal", Unary<formula::Reciprocal>},
    {"Sqrt", Unary<formula::SquareRoot>},
    {"Rsqrt", Unary<formula::Rsqrt>},
    {"Floor", Unary<formula::RoundDown>},
    {"Ceil", Unary<formula::RoundUp>},
    {"Rint", Unary<formula::RoundToEven>},
    {"Round", Unary<formula::RoundToEven>},
    {"Sign", Unary<formula::Sign>},
    {"Equal", Binary<formula::Equal>},
    {"NotEqual", Binary<formula::NotEqual>},
    {"Less", Binary<formula::Less>},
    {"LessEqual", Binary<formula::LessEqual>},
    {"Greater", Binary<formula::Greater>},
    {"GreaterEqual", Binary<formula::GreaterEqual>},
    {"IsFinite", Unary<formula::Finite>},
    {"Expm1", Unary<formula::Expm1>},
    {"Exp", Unary<formula::Exp>},
    {"Log", Unary<formula::Log>},
    {"Log1p", Unary<formula::Log1p>},
    {"Xlogy", Binary<formula::Xlogy>},
    {"Xlog1py", Binary<formula::Xlog1py>},
    {"Pow", Binary<formula::Power>},
    {"Tanh", Unary<formula::Tanh>},
    {"Sigmoid", Unary<formula::Sigmoid>},
    {"Sin", Unary<formula::Sin>},
    {"Cos", Unary<formula::Cos>},
    {"Erf", Unary<formula::Erf>},
    {"Erfc", Unary<formula::Erfc>},
    {"Relu", Unary<formula::Relu>},
    {"Relu6", Unary<formula::Relu6>},
    {"LeakyRelu", Unary<formula::LeakyRelu>},
    {"Elu", Unary<formula::Elu>},
    {"Selu", Unary<formula::Selu>},
    {"Softplus", Unary<formula::Softplus>},
    {"Softsign", Unary<formula::Softsign>},
    {"_MklSwish", Unary<formula::Swish>},
    {"_MklFusedMish", Unary<formula::Mish>},
    {"GeluExact", Unary<formula::GeluExact>},
    {"GeluApproximate", Unary<formula::GeluApproximate>},
    {"TanhGrad", Binary<formula::TanhGrad>},
    {"SigmoidGrad", Binary<formula::SigmoidGrad>},
    {"ReluGrad", Binary<formula::ReluGrad>},
    {"Relu6Grad", Binary<formula::Relu6Grad>},
    {"LeakyReluGrad", Binary<formula::LeakyReluGrad>},
    {"EluGrad", Binary<formula::EluGrad>},
    {"SeluGrad", Binary<formula::SeluGrad>},
    {"SoftplusGrad", Binary<formula::SoftplusGrad>},
};

const FloatSimd* Functions() {
  static constexpr FloatSimd kFunctions = {
      kRows,
      kFromHalf,
      kToHalf,
      Unary<formula::Widen<hwy::bfloat16_t>, uint16_t>,
      Unary<formula::Shorten<hwy::bfloat16_t>>,
      Fold<SummingSquares>,
      Softmax,
  };
  return &kFunctions;
}

}  // namespace
}  // namespace tensord::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord {

HWY_EXPORT(Functions);

const FloatSimd& FloatSimd::Get() { return *HWY_DYNAMIC_DISPATCH(Functions)(); }

RowFunction FloatSimd::FindRow(std::string_view op) const {
  for (const NamedRow& named : rows) {
    if (named.op == op) return named.row;
  }
  return nullptr;
}

FoldFunction FloatSimd::FindFold(std::string_view op) const {
  for (const NamedRow& named : rows) {
    if (named.op == op) return named.fold;
  }
  return nullptr;
}

}  // namespace tensord
#endif
