#include "tensord/lib/kernels/math/row_caster.h"

#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "tensord/lib/framework/coded_types.h"
#include "tensord/lib/kernels/math/float8.h"
#include "tensord/lib/kernels/math/float_simd.h"

namespace tensord {
namespace {

// Any two of these have a loop of their own. Other types convert to and from one hub type.
constexpr auto kDirectTypes = kFullFloatTypes | kIntegerTypes | Types<bool>();

DataType HubOf(DataType dtype) {
  switch (dtype) {
    case DataType::kHalf:
    case DataType::kBFloat16:
      return DataType::kFloat;
    case DataType::kComplex64:
      return DataType::kComplex128;
    case DataType::kComplex128:
      return DataType::kDouble;
    case DataType::kInt4:
    case DataType::kUint4:
      return DataType::kInt8;
    default:
      return IsFloat8(dtype) ? DataType::kDouble : dtype;
  }
}

// C++ leaves a value out of range undefined. This gives what x86 does: the lowest integer.
template <typename To, typename From>
To ToInteger(From x) {
  if constexpr (std::is_same_v<To, uint64_t>) {
    return x >= From(0x1p63) && x < From(0x1p64) ? static_cast<To>(x) : ToInteger<int64_t>(x);
  } else {
    using Wide =
        std::conditional_t<sizeof(To) < 4 || std::is_same_v<To, int32_t>, int32_t, int64_t>;
    constexpr auto kLowest = static_cast<From>(std::numeric_limits<Wide>::lowest());
    return static_cast<To>(static_cast<Wide>(std::abs(x) < -kLowest ? x : kLowest));
  }
}

template <typename To, typename From>
To Convert(From x) {
  if constexpr (std::is_same_v<From, Complex128> && std::is_same_v<To, double>) {
    return x.real();
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                       !std::is_same_v<To, bool>) {
    return ToInteger<To>(x);
  } else {
    return static_cast<To>(x);
  }
}

template <typename From, typename To>
void CastRow(const Row& row) {
  const From* const in = static_cast<const From*>(row.in[0]);
  To* const out = static_cast<To*>(row.out);
  const int64_t size = row.size;
#pragma omp simd
  for (int64_t i = 0; i < size; ++i) out[i] = Convert<To>(in[i]);
}

// Fewer loops serve all pairs: bool reads as a byte, and an integer's sign does not change the bits
// that another integer wraps to.
template <typename From, typename To>
constexpr RowFunction DirectRow() {
  if constexpr (std::is_same_v<From, bool>) {
    return DirectRow<uint8_t, To>();
  } else if constexpr (std::is_integral_v<From> && std::is_integral_v<To> && std::is_signed_v<To>) {
    return CastRow<From, std::make_unsigned_t<To>>;
  } else {
    return CastRow<From, To>;
  }
}

template <typename From, typename... Tos>
RowFunction DirectRowFrom(Types<Tos...> /*types*/, DataType to) {
  RowFunction row = nullptr;
  ((row = to == DataTypeOf<Tos>() ? DirectRow<From, Tos>() : row), ...);
  return row;
}

template <typename... Ts>
RowFunction DirectRow(Types<Ts...> types, DataType from, DataType to) {
  RowFunction row = nullptr;
  ((row = from == DataTypeOf<Ts>() ? DirectRowFrom<Ts>(types, to) : row), ...);
  return row;
}

// Keeps the low four bits of each byte, and extends their sign if `kSignBit` is 8.
template <int kSignBit>
void LowHalves(const Row& row) {
  for (int64_t i = 0; i < row.size; ++i) {
    const int half = static_cast<const uint8_t*>(row.in[0])[i] & 0xF;
    static_cast<int8_t*>(row.out)[i] = static_cast<int8_t>((half ^ kSignBit) - kSignBit);
  }
}

// Null if the cast takes more than one step.
RowFunction FindRow(DataType from, DataType to) {
  if (HubOf(from) == to) {
    if (IsFloat8(from)) return Float8ToDouble(from);
    if (IsFourBit(from)) return from == DataType::kInt4 ? LowHalves<8> : LowHalves<0>;
    if (from == DataType::kHalf) return FloatSimd::Get().from_half;
    if (from == DataType::kBFloat16) return FloatSimd::Get().from_bfloat16;
    return from == DataType::kComplex64 ? CastRow<Complex64, Complex128>
                                        : CastRow<Complex128, double>;
  }
  if (HubOf(to) == from) {
    if (IsFloat8(to)) return DoubleToFloat8(to);
    if (IsFourBit(to)) return LowHalves<0>;
    if (to == DataType::kHalf) return FloatSimd::Get().to_half;
    if (to == DataType::kBFloat16) return FloatSimd::Get().to_bfloat16;
    return to == DataType::kComplex64 ? CastRow<Complex128, Complex64>
                                      : CastRow<double, Complex128>;
  }
  return DirectRow(kDirectTypes, from, to);
}

// The type that a cast goes to first.
DataType FirstStop(DataType from, DataType to) {
  if (FindRow(from, to) != nullptr) return to;
  return HubOf(from) != from ? HubOf(from) : FirstStop(from, HubOf(to));
}

}  // namespace

RowCaster::RowCaster(DataType from, DataType to)
    : from_size_(DataTypeSize(from)), to_size_(DataTypeSize(to)) {
  from = Unquantized(from);
  to = Unquantized(to);
  while (from != to) {
    const DataType next = FirstStop(from, to);
    steps_[num_steps_++] = FindRow(from, next);
    from = next;
  }
}

void RowCaster::operator()(const void* in, int64_t count, void* out) const {
  if (num_steps_ == 0) {
    std::memcpy(out, in, count * from_size_);
    return;
  }
  if (num_steps_ == 1) return steps_[0]({{in}, out, count});
  std::array<CastBuffer, 2> buffers;
  for (int64_t first = 0; first < count; first += CastBuffer::kElements) {
    const void* from = static_cast<const char*>(in) + first * from_size_;
    for (int step = 0; step < num_steps_; ++step) {
      char* const to = step + 1 < num_steps_ ? buffers[step % 2].bytes
                                             : static_cast<char*>(out) + first * to_size_;
      steps_[step]({{from}, to, std::min(CastBuffer::kElements, count - first)});
      from = to;
    }
  }
}

}  // namespace tensord
