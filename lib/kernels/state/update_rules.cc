#include "tensord/lib/kernels/state/update_rules.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "tensord/lib/framework/prefetch.h"
#include "tensord/lib/kernels/math/simd_targets.h"
#include "tensord/platform/denormals.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lib/kernels/state/update_rules.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// V is a vector. For the formulas that need no order, it may also be one Complex128.

template <typename V>
HWY_INLINE V Splat(double value) {
  if constexpr (std::is_same_v<V, Complex128>) {
    return value;
  } else {
    return hn::Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(value));
  }
}

template <typename V>
HWY_INLINE V Root(V x) {
  if constexpr (std::is_same_v<V, Complex128>) {
    return std::sqrt(x);
  } else {
    return hn::Sqrt(x);
  }
}

// Moves `x` towards zero by `amount`, without crossing it. NaN stays.
template <typename V>
HWY_INLINE V Shrink(V x, V amount) {
  const V size = hn::Abs(x) - amount;
  return hn::CopySign(hn::IfThenZeroElse(size < Splat<V>(0), size), x);
}

// Moves a running average towards `sample`.
template <typename V>
HWY_INLINE V Blend(V average, V sample, V weight) {
  return average + (sample - average) * weight;
}

// A formula is built once per call from the hyperparameters. It then maps the operand, the variable
// and its slots to their new values, a vector at a time.

template <typename V, Rule kRule>
struct Arithmetic {
  explicit Arithmetic(const Hyperparameters& /*h*/) {}
  HWY_INLINE void operator()(V operand, V& var) const {
    if constexpr (kRule == Rule::kAdd) var = var + operand;
    if constexpr (kRule == Rule::kSub) var = var - operand;
    if constexpr (kRule == Rule::kMul) var = var * operand;
    if constexpr (kRule == Rule::kDiv) var = var / operand;
    if constexpr (kRule == Rule::kMin) var = hn::IfThenElse(operand < var, operand, var);
    if constexpr (kRule == Rule::kMax) var = hn::IfThenElse(var < operand, operand, var);
  }
};

template <typename V>
struct GradientDescent {
  explicit GradientDescent(const Hyperparameters& h) : lr(Splat<V>(h.lr)) {}
  HWY_INLINE void operator()(V grad, V& var) const { var = var - grad * lr; }
  V lr;
};

template <typename V>
struct ProximalGradientDescent {
  explicit ProximalGradientDescent(const Hyperparameters& h)
      : lr(Splat<V>(h.lr)), l1(Splat<V>(std::max(h.l1, 0.0))), l2(Splat<V>(h.l2)) {}
  HWY_INLINE void Step(V rate, V grad, V& var) const {
    var = Shrink(var - grad * rate, l1 * rate) / (Splat<V>(1) + l2 * rate);
  }
  HWY_INLINE void operator()(V grad, V& var) const { Step(lr, grad, var); }
  V lr, l1, l2;
};

template <typename V>
struct ProximalAdagrad {
  explicit ProximalAdagrad(const Hyperparameters& h) : descent(h) {}
  HWY_INLINE void operator()(V grad, V& var, V& accum) const {
    accum = accum + grad * grad;
    descent.Step(descent.lr / hn::Sqrt(accum), grad, var);
  }
  ProximalGradientDescent<V> descent;
};

template <typename V>
struct Momentum {
  explicit Momentum(const Hyperparameters& h)
      : lr(Splat<V>(h.lr)), momentum(Splat<V>(h.momentum)), nesterov(h.use_nesterov) {}
  HWY_INLINE void operator()(V grad, V& var, V& accum) const {
    accum = accum * momentum + grad;
    var = var - (nesterov ? accum * momentum + grad : accum) * lr;
  }
  V lr, momentum;
  bool nesterov;
};

// Its slot holds steps, where Momentum's holds gradients.
template <typename V>
struct KerasMomentum {
  explicit KerasMomentum(const Hyperparameters& h)
      : lr(Splat<V>(h.lr)), momentum(Splat<V>(h.momentum)), nesterov(h.use_nesterov) {}
  HWY_INLINE void operator()(V grad, V& var, V& accum) const {
    accum = accum * momentum - grad * lr;
    var = var + (nesterov ? accum * momentum - grad * lr : accum);
  }
  V lr, momentum;
  bool nesterov;
};

template <typename V>
struct Adagrad {
  explicit Adagrad(const Hyperparameters& h)
      : lr(Splat<V>(h.lr)), epsilon(Splat<V>(h.epsilon)), update_slots(h.update_slots) {}
  HWY_INLINE void operator()(V grad, V& var, V& accum) const {
    if (update_slots) accum = accum + grad * grad;
    var = var - grad * lr / (Root(accum) + epsilon);
  }
  V lr, epsilon;
  bool update_slots;
};

template <typename V>
struct AdagradDA {
  explicit AdagradDA(const Hyperparameters& h)
      : minus_lr(Splat<V>(-h.lr)),
        l1(Splat<V>(std::max(h.l1, 0.0) * h.global_step)),
        l2(Splat<V>(h.l2 * h.global_step * h.lr)) {}
  HWY_INLINE void operator()(V grad, V& var, V& sum, V& squares) const {
    sum = sum + grad;
    squares = squares + grad * grad;
    var = minus_lr * Shrink(sum, l1) / (l2 + Root(squares));
  }
  V minus_lr, l1, l2;
};

template <typename V>
struct Adadelta {
  explicit Adadelta(const Hyperparameters& h)
      : lr(Splat<V>(h.lr)), weight(Splat<V>(1 - h.rho)), epsilon(Splat<V>(h.epsilon)) {}
  HWY_INLINE void operator()(V grad, V& var, V& accum, V& accum_update) const {
    accum = Blend(accum, grad * grad, weight);
    const V step = Root((accum_update + epsilon) / (accum + epsilon)) * grad;
    var = var - step * lr;
    accum_update = Blend(accum_update, step * step, weight);
  }
  V lr, weight, epsilon;
};

// Plain with two slots, AMSGrad with three.
template <typename V>
struct Adam {
  explicit Adam(const Hyperparameters& h)
      : rate(Splat<V>(h.lr * std::sqrt(1 - h.beta2_power) / (1 - h.beta1_power))),
        weight1(Splat<V>(1 - h.beta1)),
        weight2(Splat<V>(1 - h.beta2)),
        epsilon(Splat<V>(h.epsilon)),
        nesterov(h.use_nesterov) {}
  HWY_INLINE void UpdateMoments(V grad, V& m, V& v) const {
    m = Blend(m, grad, weight1);
    v = Blend(v, grad * grad, weight2);
  }
  HWY_INLINE V Step(V m, V v) const { return m * rate / (Root(v) + epsilon); }

  HWY_INLINE void operator()(V grad, V& var, V& m, V& v) const {
    UpdateMoments(grad, m, v);
    var = var - Step(nesterov ? Blend(m, grad, weight1) : m, v);
  }
  HWY_INLINE void operator()(V grad, V& var, V& m, V& v, V& max_v) const {
    UpdateMoments(grad, m, v);
    max_v = hn::Max(max_v, v);
    var = var - Step(m, max_v);
  }
  V rate, weight1, weight2, epsilon;
  bool nesterov;
};

template <typename V>
struct AdaMax {
  explicit AdaMax(const Hyperparameters& h)
      : rate(Splat<V>(h.lr / (1 - h.beta1_power))),
        weight1(Splat<V>(1 - h.beta1)),
        beta2(Splat<V>(h.beta2)),
        epsilon(Splat<V>(h.epsilon)) {}
  HWY_INLINE void operator()(V grad, V& var, V& m, V& v) const {
    m = Blend(m, grad, weight1);
    v = hn::Max(v * beta2, hn::Abs(grad));
    var = var - rate * (m / (v + epsilon));
  }
  V rate, weight1, beta2, epsilon;
};

// Plain with two slots, centered with three.
template <typename V>
struct RMSProp {
  explicit RMSProp(const Hyperparameters& h)
      : lr(Splat<V>(h.lr)),
        weight(Splat<V>(1 - h.rho)),
        momentum(Splat<V>(h.momentum)),
        epsilon(Splat<V>(h.epsilon)) {}
  HWY_INLINE void Step(V grad, V variance, V& var, V& mom) const {
    mom = mom * momentum + grad * lr / Root(variance + epsilon);
    var = var - mom;
  }

  HWY_INLINE void operator()(V grad, V& var, V& ms, V& mom) const {
    ms = Blend(ms, grad * grad, weight);
    Step(grad, ms, var, mom);
  }
  HWY_INLINE void operator()(V grad, V& var, V& mg, V& ms, V& mom) const {
    ms = Blend(ms, grad * grad, weight);
    mg = Blend(mg, grad, weight);
    Step(grad, ms - mg * mg, var, mom);
  }
  V lr, weight, momentum, epsilon;
};

// AddSign and PowerSign (Bello et al., 2017): the step is longer where the gradient has the sign of
// its running average. So the rate has one of three values.
template <typename V, Rule kRule>
struct SignAgreement {
  explicit SignAgreement(const Hyperparameters& h)
      : weight(Splat<V>(1 - h.beta1)),
        against(Rate(h, -1)),
        neither(Rate(h, 0)),
        along(Rate(h, 1)) {}
  static HWY_INLINE V Rate(const Hyperparameters& h, double agreement) {
    const double change = h.sign_decay * agreement;
    return Splat<V>(h.lr *
                    (kRule == Rule::kAddSign ? h.alpha + change : std::exp(h.logbase * change)));
  }
  HWY_INLINE void operator()(V grad, V& var, V& m) const {
    m = Blend(m, grad, weight);
    const V zero = Splat<V>(0);
    const V m_along_grad = hn::IfThenElse(grad < zero, hn::Neg(m), m);
    const V rate = hn::IfThenElse(m_along_grad > zero, along,
                                  hn::IfThenElse(m_along_grad < zero, against, neither));
    var = var - rate * grad;
  }
  V weight, against, neither, along;
};

// With multiply_linear_by_lr the linear slot, and so every term beside it, is `scale` times larger.
template <typename V>
struct Ftrl {
  using T = hn::TFromV<V>;

  explicit Ftrl(const Hyperparameters& h)
      : scale(Splat<V>(h.multiply_linear_by_lr ? h.lr : 1)),
        scale_per_lr(Splat<V>(h.multiply_linear_by_lr ? 1 : 1 / h.lr)),
        l1(Splat<V>(h.l1) * scale),
        twice_l2(Splat<V>(2 * h.l2) * scale),
        twice_shrinkage(Splat<V>(2 * h.l2_shrinkage)),
        exponent(static_cast<T>(-h.lr_power)) {}

  HWY_INLINE V Power(V x) const {
    if (exponent == T{0.5}) return hn::Sqrt(x);
    const hn::DFromV<V> d;
    T lanes[hn::MaxLanes(d)];
    hn::StoreU(x, d, lanes);
    for (T& lane : lanes) lane = std::pow(lane, exponent);
    return hn::LoadU(d, lanes);
  }

  HWY_INLINE void operator()(V grad, V& var, V& accum, V& linear) const {
    const V old_power = Power(accum);
    accum = accum + grad * grad;
    const V power = Power(accum);
    const V shrunk_grad = grad + twice_shrinkage * var;
    linear = linear + (shrunk_grad * scale - (power - old_power) * scale_per_lr * var);
    const V quadratic = power * scale_per_lr + twice_l2;
    var = hn::IfThenElseZero(hn::Abs(linear) > l1, (hn::CopySign(l1, linear) - linear) / quadratic);
  }
  V scale, scale_per_lr, l1, twice_l2, twice_shrinkage;
  T exponent;
};

template <typename Formula, typename D, size_t... kVariable>
HWY_NOINLINE void Sweep(D d, std::index_sequence<kVariable...> /*variables*/, const Update& update,
                        const Rows& rows) {
  using T = hn::TFromD<D>;
  const Formula formula(update.hyper);
  const int64_t lanes = hn::Lanes(d);
  const int64_t width = rows.end - rows.begin;
  // Narrow rows go by so fast that they must be asked for earlier.
  constexpr bool kIsNarrow = hn::MaxLanes(D()) == 1;
  constexpr size_t kAhead = kIsNarrow ? 4 * kPrefetchRows : kPrefetchRows;
  for (size_t r = 0, asked = 1; r < rows.list.size(); ++r) {
    for (; asked <= r + kAhead && asked < rows.list.size(); ++asked) {
      const RowOffsets ahead = rows.list[asked];
      const int64_t offset = (ahead.target + rows.begin) * sizeof(T);
      const int64_t bytes = kIsNarrow ? 1 : width * sizeof(T);
      (PrefetchRow(static_cast<const char*>(update.before[kVariable]) + offset, bytes), ...);
      // The operand's rows are scattered too, once the list has been sorted or shared out.
      const T* const operand = static_cast<const T*>(update.operand) + ahead.source + rows.begin;
      PrefetchRow(reinterpret_cast<const char*>(operand), bytes);
    }
    const int64_t target = rows.list[r].target + rows.begin;
    const T* const operand =
        static_cast<const T*>(update.operand) + rows.list[r].source + rows.begin;
    const T* const before[] = {static_cast<const T*>(update.before[kVariable]) + target...};
    T* const after[] = {static_cast<T*>(update.after[kVariable]) + target...};
    int64_t i = 0;
    for (; i + lanes <= width; i += lanes) {
      hn::Vec<D> values[] = {hn::LoadU(d, before[kVariable] + i)...};
      formula(hn::LoadU(d, operand + i), values[kVariable]...);
      (hn::StoreU(values[kVariable], d, after[kVariable] + i), ...);
    }
    if (const size_t rest = width - i; rest > 0) {
      hn::Vec<D> values[] = {hn::LoadN(d, before[kVariable] + i, rest)...};
      formula(hn::LoadN(d, operand + i, rest), values[kVariable]...);
      (hn::StoreN(values[kVariable], d, after[kVariable] + i, rest), ...);
    }
  }
}

constexpr std::make_index_sequence<1> kNoSlot;
constexpr std::make_index_sequence<2> kOneSlot;
constexpr std::make_index_sequence<3> kTwoSlots;
constexpr std::make_index_sequence<4> kThreeSlots;

template <typename D>
void RunRule(D d, const Update& update, const Rows& rows) {
  using V = hn::Vec<D>;
  switch (update.rule) {
    case Rule::kAdd:
      return Sweep<Arithmetic<V, Rule::kAdd>>(d, kNoSlot, update, rows);
    case Rule::kSub:
      return Sweep<Arithmetic<V, Rule::kSub>>(d, kNoSlot, update, rows);
    case Rule::kMul:
      return Sweep<Arithmetic<V, Rule::kMul>>(d, kNoSlot, update, rows);
    case Rule::kDiv:
      return Sweep<Arithmetic<V, Rule::kDiv>>(d, kNoSlot, update, rows);
    case Rule::kMin:
      return Sweep<Arithmetic<V, Rule::kMin>>(d, kNoSlot, update, rows);
    case Rule::kMax:
      return Sweep<Arithmetic<V, Rule::kMax>>(d, kNoSlot, update, rows);
    case Rule::kAdadelta:
      return Sweep<Adadelta<V>>(d, kTwoSlots, update, rows);
    case Rule::kAdagrad:
      return Sweep<Adagrad<V>>(d, kOneSlot, update, rows);
    case Rule::kAdagradDA:
      return Sweep<AdagradDA<V>>(d, kTwoSlots, update, rows);
    case Rule::kAdam:
      return Sweep<Adam<V>>(d, kTwoSlots, update, rows);
    case Rule::kAdaMax:
      return Sweep<AdaMax<V>>(d, kTwoSlots, update, rows);
    case Rule::kAddSign:
      return Sweep<SignAgreement<V, Rule::kAddSign>>(d, kOneSlot, update, rows);
    case Rule::kAmsgrad:
      return Sweep<Adam<V>>(d, kThreeSlots, update, rows);
    case Rule::kCenteredRMSProp:
      return Sweep<RMSProp<V>>(d, kThreeSlots, update, rows);
    case Rule::kFtrl:
      return Sweep<Ftrl<V>>(d, kTwoSlots, update, rows);
    case Rule::kGradientDescent:
      return Sweep<GradientDescent<V>>(d, kNoSlot, update, rows);
    case Rule::kKerasMomentum:
      return Sweep<KerasMomentum<V>>(d, kOneSlot, update, rows);
    case Rule::kMomentum:
      return Sweep<Momentum<V>>(d, kOneSlot, update, rows);
    case Rule::kPowerSign:
      return Sweep<SignAgreement<V, Rule::kPowerSign>>(d, kOneSlot, update, rows);
    case Rule::kProximalAdagrad:
      return Sweep<ProximalAdagrad<V>>(d, kOneSlot, update, rows);
    case Rule::kProximalGradientDescent:
      return Sweep<ProximalGradientDescent<V>>(d, kNoSlot, update, rows);
    case Rule::kRMSProp:
      return Sweep<RMSProp<V>>(d, kTwoSlots, update, rows);
  }
}

void UpdateFloats(const Update& update, const Rows& rows) {
  RunRule(hn::ScalableTag<float>(), update, rows);
}

// Doubles are rare, so they are compiled for the baseline instruction set only.
#if HWY_TARGET == HWY_STATIC_TARGET
void UpdateDoubles(const Update& update, const Rows& rows) {
  RunRule(hn::ScalableTag<double>(), update, rows);
}

// For rows of a few floats, where a masked load and store would cost several times the arithmetic.
void UpdateNarrowRows(const Update& update, const Rows& rows) {
  RunRule(hn::CappedTag<float, 1>(), update, rows);
}

template <typename Formula, size_t... kVariable>
void SweepComplex(std::index_sequence<kVariable...> /*variables*/, const Update& update,
                  const Rows& rows) {
  const Formula formula(update.hyper);
  const bool is_narrow = update.dtype == DataType::kComplex64;
  const auto load = [&](const void* from, int64_t at) {
    return is_narrow ? Complex128(static_cast<const Complex64*>(from)[at])
                     : static_cast<const Complex128*>(from)[at];
  };
  const auto store = [&](Complex128 value, void* to, int64_t at) {
    if (is_narrow) {
      static_cast<Complex64*>(to)[at] = Complex64(value);
    } else {
      static_cast<Complex128*>(to)[at] = value;
    }
  };
  for (const RowOffsets& row : rows.list) {
    for (int64_t i = rows.begin; i < rows.end; ++i) {
      Complex128 values[] = {load(update.before[kVariable], row.target + i)...};
      formula(load(update.operand, row.source + i), values[kVariable]...);
      (store(values[kVariable], update.after[kVariable], row.target + i), ...);
    }
  }
}

void UpdateComplex(const Update& update, const Rows& rows) {
  using V = Complex128;
  switch (update.rule) {
    case Rule::kAdadelta:
      return SweepComplex<Adadelta<V>>(kTwoSlots, update, rows);
    case Rule::kAdagrad:
      return SweepComplex<Adagrad<V>>(kOneSlot, update, rows);
    case Rule::kAdam:
      return SweepComplex<Adam<V>>(kTwoSlots, update, rows);
    case Rule::kCenteredRMSProp:
      return SweepComplex<RMSProp<V>>(kThreeSlots, update, rows);
    case Rule::kGradientDescent:
      return SweepComplex<GradientDescent<V>>(kNoSlot, update, rows);
    case Rule::kKerasMomentum:
      return SweepComplex<KerasMomentum<V>>(kOneSlot, update, rows);
    case Rule::kMomentum:
      return SweepComplex<Momentum<V>>(kOneSlot, update, rows);
    case Rule::kRMSProp:
      return SweepComplex<RMSProp<V>>(kTwoSlots, update, rows);
    default:
      return;
  }
}
#endif

}  // namespace
}  // namespace tensord::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord {
namespace {

HWY_EXPORT(UpdateFloats);

constexpr int64_t kMaxNarrowWidth = 2;

int CountVariables(const Update& update) {
  return static_cast<int>(std::find(update.before.begin(), update.before.end(), nullptr) -
                          update.before.begin());
}

// Widens a block at a time, so that a value is rounded only once.
template <typename Narrow>
void UpdateThroughFloat(const Update& update, const Rows& rows) {
  constexpr int64_t kBlock = 256;
  const int variables = CountVariables(update);
  float values[kMaxRuleVariables][kBlock];
  float operand[kBlock];
  Update wide = update;
  wide.operand = operand;
  for (int v = 0; v < variables; ++v) wide.before[v] = wide.after[v] = values[v];
  for (const RowOffsets& row : rows.list) {
    for (int64_t column = rows.begin; column < rows.end; column += kBlock) {
      const int64_t count = std::min(kBlock, rows.end - column);
      const int64_t target = row.target + column;
      std::copy_n(static_cast<const Narrow*>(update.operand) + row.source + column, count, operand);
      for (int v = 0; v < variables; ++v) {
        std::copy_n(static_cast<const Narrow*>(update.before[v]) + target, count, values[v]);
      }
      HWY_DYNAMIC_DISPATCH(UpdateFloats)(wide, AllElements(count));
      for (int v = 0; v < variables; ++v) {
        std::transform(values[v], values[v] + count, static_cast<Narrow*>(update.after[v]) + target,
                       [](float value) { return Narrow(value); });
      }
    }
  }
}

}  // namespace

bool TakesComplex(Rule rule) {
  return rule == Rule::kAdadelta || rule == Rule::kAdagrad || rule == Rule::kAdam ||
         rule == Rule::kCenteredRMSProp || rule == Rule::kGradientDescent ||
         rule == Rule::kKerasMomentum || rule == Rule::kMomentum || rule == Rule::kRMSProp;
}

void ApplyUpdate(ThreadPool& pool, const Update& update, const Rows& rows) {
  const double nanos_per_element = 0.35 * (1 + CountVariables(update));
  ShardRows(pool, rows, nanos_per_element, [&](const Rows& shard) {
    // The slots of a weight whose gradient stays zero decay into denormals, which are very slow.
    const ScopedFlushDenormals flush;
    switch (update.dtype) {
      case DataType::kDouble:
        return HWY_STATIC_DISPATCH(UpdateDoubles)(update, shard);
      case DataType::kComplex64:
      case DataType::kComplex128:
        return HWY_STATIC_DISPATCH(UpdateComplex)(update, shard);
      case DataType::kHalf:
        return UpdateThroughFloat<Half>(update, shard);
      case DataType::kBFloat16:
        return UpdateThroughFloat<BFloat16>(update, shard);
      default:
        return shard.end - shard.begin <= kMaxNarrowWidth
                   ? HWY_STATIC_DISPATCH(UpdateNarrowRows)(update, shard)
                   : HWY_DYNAMIC_DISPATCH(UpdateFloats)(update, shard);
    }
  });
}

}  // namespace tensord
#endif  // HWY_ONCE
