#include "tensord/lib/kernels/math/binary_formulas.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include "absl/numeric/int128.h"
#include "tensord/lib/kernels/math/formula_table.h"
#include "tensord/lib/kernels/math/wrapping.h"

namespace tensord {
namespace {

template <typename T>
constexpr bool kIsSignedInteger = std::is_integral_v<T> && std::is_signed_v<T>;

constexpr auto kAddOrJoin = [](const auto& x, const auto& y) {
  if constexpr (std::is_same_v<decltype(x), const std::string&>) {
    return x + y;
  } else {
    return kAdd(x, y);
  }
};

// Dividing the lowest integer by -1 would trap.
constexpr auto kDivide = [](auto x, auto y) {
  if constexpr (kIsSignedInteger<decltype(x)>) {
    if (y == -1) return kNegate(x);
  }
  return x / y;
};
constexpr auto kTruncateMod = [](auto x, auto y) -> decltype(x) {
  if constexpr (std::is_floating_point_v<decltype(x)>) {
    return std::fmod(x, y);
  } else if constexpr (kIsSignedInteger<decltype(x)>) {
    return y == -1 ? 0 : x % y;
  } else {
    return x % y;
  }
};
constexpr auto kTruncateDivide = [](auto x, auto y) {
  if constexpr (std::is_floating_point_v<decltype(x)>) {
    return std::trunc(x / y);
  } else {
    return kDivide(x, y);
  }
};
constexpr auto kFloorMod = [](auto x, auto y) {
  const auto rest = kTruncateMod(x, y);
  return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
};
constexpr auto kFloorDivide = [](auto x, auto y) {
  if constexpr (std::is_floating_point_v<decltype(x)>) {
    return std::floor(x / y);
  } else {
    return kDivide(x, y) - (kTruncateMod(x, y) != 0 && (x < 0) != (y < 0) ? 1 : 0);
  }
};

// Ids are divided by one number of shards or buckets. If all fit in 32 bits and none is negative,
// a product with the reciprocal is exact, and takes a quarter of the time.
template <const auto& kFunction, bool kGivesRest, typename T>
void DivideIds(const Row& row) {
  const auto* const x = static_cast<const T*>(row.in[0]);
  const auto* const y = static_cast<const T*>(row.in[1]);
  const int64_t size = row.size;
  const T divisor = size > 0 ? y[0] : 0;
  T bits = divisor;
  T differences = 0;
#pragma omp simd reduction(| : bits, differences)
  for (int64_t i = 0; i < size; ++i) {
    bits |= x[i];
    differences |= y[i] ^ divisor;
  }
  if (divisor < 2 || differences != 0 || static_cast<uint64_t>(bits) > UINT32_MAX) {
    return formula_internal::Map<kFunction, T, 0, 1>(row);
  }
  const uint64_t reciprocal = UINT64_MAX / divisor + 1;
  auto* const out = static_cast<T*>(row.out);
  for (int64_t i = 0; i < size; ++i) {
    const auto quotient = static_cast<T>(
        absl::Uint128High64(absl::uint128(reciprocal) * static_cast<uint64_t>(x[i])));
    out[i] = kGivesRest ? x[i] - quotient * divisor : quotient;
  }
}

template <const auto& kFunction, bool kGivesRest>
constexpr Formula Division(std::string_view op) {
  Formula formula = Binary<kFunction>(op, kRealTypes).Needing(Formula::Domain::kNonZero).Slow();
  for (Formula::Loops& loops : formula.loops) {
    if (loops.dtype == DataType::kInt32) loops.row = DivideIds<kFunction, kGivesRest, int32_t>;
    if (loops.dtype == DataType::kInt64) loops.row = DivideIds<kFunction, kGivesRest, int64_t>;
  }
  return formula;
}

constexpr auto kPower = [](auto x, auto y) {
  if constexpr (std::is_floating_point_v<decltype(x)>) {
    return y == 2 ? x * x : std::pow(x, y);
  } else {
    decltype(x) power = 1;
    for (; y > 0; y /= 2, x = kMultiply(x, x)) {
      if (y % 2 != 0) power = kMultiply(power, x);
    }
    return power;
  }
};

constexpr auto kSquaredDifference = [](auto x, auto y) {
  return kMultiply(kSubtract(x, y), kSubtract(x, y));
};
constexpr auto kAtan2 = [](auto y, auto x) { return std::atan2(y, x); };
constexpr auto kDivNoNan = [](auto x, auto y) { return y == 0 ? 0 : x / y; };
constexpr auto kMulNoNan = [](auto x, auto y) { return y == 0 ? 0 : x * y; };
constexpr auto kXdivy = [](auto x, auto y) { return x == 0 ? x : x / y; };
constexpr auto kXlogy = [](auto x, auto y) { return x == 0 ? x : x * std::log(y); };
constexpr auto kXlog1py = [](auto x, auto y) { return x == 0 ? x : x * std::log1p(y); };

// NaN wins in these two, but is ignored as a bound of kClip.
constexpr auto kMaximum = [](auto x, auto y) { return x < y || std::isnan(y) ? y : x; };
constexpr auto kMinimum = [](auto x, auto y) { return y < x || std::isnan(y) ? y : x; };
constexpr auto kClip = [](auto x, auto low, auto high) { return std::max(std::min(x, high), low); };

constexpr auto kEqual = [](const auto& x, const auto& y) { return x == y; };
constexpr auto kNotEqual = [](const auto& x, const auto& y) { return x != y; };
constexpr auto kLess = [](auto x, auto y) { return x < y; };
constexpr auto kLessEqual = [](auto x, auto y) { return x <= y; };
constexpr auto kGreater = [](auto x, auto y) { return x > y; };
constexpr auto kGreaterEqual = [](auto x, auto y) { return x >= y; };
constexpr auto kIsClose = [](auto x, auto y, float tolerance) {
  return std::abs(x - y) <= tolerance;
};

constexpr auto kAnd = [](auto x, auto y) -> decltype(x) { return x & y; };
constexpr auto kOr = [](auto x, auto y) -> decltype(x) { return x | y; };
constexpr auto kXor = [](auto x, auto y) { return x ^ y; };

// The parameter is the width of the type before it was widened, which limits the distance.
template <typename T>
T ShiftDistance(T wanted, float bits) {
  return std::clamp<T>(wanted, 0, static_cast<T>(bits) - 1);
}
constexpr auto kLeftShift = [](auto x, auto y, float bits) -> decltype(x) {
  return Wrapping(x) << ShiftDistance(y, bits);
};
constexpr auto kRightShift = [](auto x, auto y, float bits) { return x >> ShiftDistance(y, bits); };

constexpr Types<bool> kBool;
constexpr Types<std::string> kString;
constexpr auto kDivisor = Formula::Domain::kNonZero;
constexpr auto kExponent = Formula::Domain::kNonNegative;

constexpr Formula kFormulas[] = {
    Associative<kAdd>("AddV2", kNumberTypes),
    Binary<kAddOrJoin>("Add", kNumberTypes | kString),
    Binary<kSubtract>("Sub", kNumberTypes),
    Associative<kMultiply>("Mul", kNumberTypes),
    Binary<kDivide>("Div", kNumberTypes).Needing(kDivisor).Slow(),
    Binary<kDivide>("RealDiv", kFloatTypes | kComplexTypes),
    Binary<kTruncateDivide>("TruncateDiv", kRealTypes).Needing(kDivisor).Slow(),
    Division<kFloorDivide, false>("FloorDiv"),
    Binary<kTruncateMod>("Mod", kRealTypes).Needing(kDivisor).Slow(),
    Binary<kTruncateMod>("TruncateMod", kRealTypes).Needing(kDivisor).Slow(),
    Division<kFloorMod, true>("FloorMod"),
    Binary<kPower>("Pow", kFloatTypes | kIndexTypes | Types<int8_t, int16_t>())
        .Needing(kExponent)
        .Slow(),
    Binary<kSquaredDifference>("SquaredDifference", kFloatTypes | kIndexTypes),
    Binary<kAtan2>("Atan2", kFloatTypes).Slow(),
    Binary<kDivNoNan>("DivNoNan", kFloatTypes),
    Binary<kMulNoNan>("MulNoNan", kFloatTypes),
    Binary<kXdivy>("Xdivy", kFloatTypes),
    Binary<kXlogy>("Xlogy", kFloatTypes).Slow(),
    Binary<kXlog1py>("Xlog1py", kFloatTypes).Slow(),

    Associative<kMaximum>("Maximum", kRealTypes),
    Associative<kMinimum>("Minimum", kRealTypes),
    Ternary<kClip>("ClipByValue", kRealTypes, Formula::Form::kBounds),

    Binary<kEqual>("Equal", kPlainTypes | kString),
    Binary<kNotEqual>("NotEqual", kPlainTypes | kString),
    Binary<kLess>("Less", kRealTypes),
    Binary<kLessEqual>("LessEqual", kRealTypes),
    Binary<kGreater>("Greater", kRealTypes),
    Binary<kGreaterEqual>("GreaterEqual", kRealTypes),
    Binary<kIsClose>("ApproximateEqual", kFullFloatTypes, Formula::Form::kSameShape),

    Associative<kAnd>("LogicalAnd", kBool),
    Associative<kOr>("LogicalOr", kBool),
    Binary<kAnd>("BitwiseAnd", kIntegerTypes),
    Binary<kOr>("BitwiseOr", kIntegerTypes),
    Binary<kXor>("BitwiseXor", kIntegerTypes),
    Binary<kLeftShift>("LeftShift", kIntegerTypes),
    Binary<kRightShift>("RightShift", kIntegerTypes),
};

}  // namespace

absl::Span<const Formula> BinaryFormulas() { return kFormulas; }

}  // namespace tensord
