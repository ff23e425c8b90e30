#include "tensord/lib/kernels/math/cast.h"

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "absl/base/casts.h"
#include "tensord/lib/kernels/math/float_simd.h"
#include "tensord/lib/kernels/math/row.h"

namespace tensord {
namespace {

constexpr double kNanosPerElement = 0.3;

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
    default:
      return dtype;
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

// Null if the cast takes more than one step.
RowFunction FindRow(DataType from, DataType to) {
  if (HubOf(from) == to) {
    if (from == DataType::kHalf) return FloatSimd::Get().from_half;
    if (from == DataType::kBFloat16) return FloatSimd::Get().from_bfloat16;
    return from == DataType::kComplex64 ? CastRow<Complex64, Complex128>
                                        : CastRow<Complex128, double>;
  }
  if (HubOf(to) == from) {
    if (to == DataType::kHalf) return FloatSimd::Get().to_half;
    if (to == DataType::kBFloat16) return FloatSimd::Get().to_bfloat16;
    return to == DataType::kComplex64 ? CastRow<Complex128, Complex64>
                                      : CastRow<double, Complex128>;
  }
  return DirectRow(kDirectTypes, from, to);
}

// Zero for a type that is not a real float.
int SignificantBits(DataType dtype) {
  switch (dtype) {
    case DataType::kDouble:
      return std::numeric_limits<double>::digits;
    case DataType::kFloat:
      return std::numeric_limits<float>::digits;
    case DataType::kHalf:
      return 11;
    case DataType::kBFloat16:
      return 8;
    default:
      return 0;
  }
}

template <typename T, typename Bits>
void ClearLowBits(absl::Span<T> values, int count) {
  for (T& value : values) {
    if (!std::isnan(value))
      value = absl::bit_cast<T>(absl::bit_cast<Bits>(value) >> count << count);
  }
}

}  // namespace

absl::Status CheckCast(DataType from, DataType to) {
  constexpr TypeSet kCastable = kPlainTypes;
  if (from == to || (kCastable.contains(from) && kCastable.contains(to))) return absl::OkStatus();
  return Unimplemented("Cast ", from, " to ", to, " is not supported");
}

absl::StatusOr<Tensor> CastTensor(const Tensor& tensor, DataType dtype, ThreadPool& pool) {
  const DataType from = tensor.dtype();
  if (from == dtype) return tensor;
  RETURN_IF_ERROR(CheckCast(from, dtype));
  const RowFunction row = FindRow(from, dtype);
  if (row == nullptr) {
    const DataType hub = HubOf(from) != from ? HubOf(from) : HubOf(dtype);
    ASSIGN_OR_RETURN(const Tensor halfway, CastTensor(tensor, hub, pool));
    return CastTensor(halfway, dtype, pool);
  }
  ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(dtype, tensor.shape()));
  const int64_t from_size = DataTypeSize(from);
  const int64_t to_size = DataTypeSize(dtype);
  pool.ParallelFor(tensor.num_elements(), kNanosPerElement, [&](int64_t begin, int64_t end) {
    row({{tensor.data() + begin * from_size},
         result.mutable_data() + begin * to_size,
         end - begin});
  });
  return result;
}

absl::StatusOr<Tensor> CastTensorTruncating(const Tensor& tensor, DataType dtype,
                                            ThreadPool& pool) {
  const int lost = SignificantBits(tensor.dtype()) - SignificantBits(dtype);
  const bool stock_rounds = dtype == DataType::kBFloat16 && tensor.dtype() != DataType::kFloat;
  if (SignificantBits(dtype) == 0 || lost <= 0 || stock_rounds)
    return CastTensor(tensor, dtype, pool);
  ASSIGN_OR_RETURN(Tensor truncated, tensor.Clone());
  if (tensor.dtype() == DataType::kFloat) {
    ClearLowBits<float, uint32_t>(truncated.mutable_span<float>(), lost);
  } else {
    ClearLowBits<double, uint64_t>(truncated.mutable_span<double>(), lost);
  }
  return CastTensor(truncated, dtype, pool);
}

}  // namespace tensord
