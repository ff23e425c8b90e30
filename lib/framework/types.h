// Element types: their wire numbers, their C++ types, and dispatch from one to the other.
#ifndef TENSORD_LIB_FRAMEWORK_TYPES_H_
#define TENSORD_LIB_FRAMEWORK_TYPES_H_

#include <complex>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <type_traits>

#include "tensord/platform/status.h"

namespace tensord {

class ResourceHandle;
class Variable;
class Variant;

// The numbers of tensorflow.DataType. Any int is a valid value, as the wire may bring any.
enum class DataType : int {
  kInvalid = 0,
  kFloat = 1,
  kDouble = 2,
  kInt32 = 3,
  kUint8 = 4,
  kInt16 = 5,
  kInt8 = 6,
  kString = 7,
  kComplex64 = 8,
  kInt64 = 9,
  kBool = 10,
  kQInt8 = 11,
  kQUint8 = 12,
  kQInt32 = 13,
  kBFloat16 = 14,
  kQInt16 = 15,
  kQUint16 = 16,
  kUint16 = 17,
  kComplex128 = 18,
  kHalf = 19,
  kResource = 20,
  kVariant = 21,
  kUint32 = 22,
  kUint64 = 23,
  kFloat8E5M2 = 24,
  kFloat8E4M3FN = 25,
  kFloat8E4M3FNUZ = 26,
  kFloat8E4M3B11FNUZ = 27,
  kFloat8E5M2FNUZ = 28,
  kInt4 = 29,
  kUint4 = 30,
  // What an edge of a reference type carries: one VariableRef. Never on the wire.
  kRef = 63,
};

// As TensorFlow spells it: "float", "int32".
std::string DataTypeName(DataType dtype);
template <typename Sink>
void AbslStringify(Sink& sink, DataType dtype) {
  sink.Append(DataTypeName(dtype));
}

// Zero for a type that no tensor can have.
int DataTypeSize(DataType dtype);

// Whether elements are plain bytes, which memcpy can move.
constexpr bool IsPlain(DataType dtype) {
  return dtype != DataType::kString && dtype != DataType::kResource &&
         dtype != DataType::kVariant && dtype != DataType::kRef;
}

// Storage formats. Arithmetic on them converts to float.
class Half {
 public:
  Half() = default;
  explicit Half(float value) : value_(static_cast<_Float16>(value)) {}
  operator float() const { return value_; }  // NOLINT(google-explicit-constructor)

 private:
  _Float16 value_;
};

class BFloat16 {
 public:
  BFloat16() = default;
  // Rounds to nearest, ties to even.
  explicit BFloat16(float value) {
    uint32_t bits = 0;
    std::memcpy(&bits, &value, sizeof bits);
    const bool is_nan = (bits & 0x7FFFFFFF) > 0x7F800000;
    bits_ = (is_nan ? bits | 0x400000 : bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
  }
  operator float() const {  // NOLINT(google-explicit-constructor)
    const uint32_t bits = uint32_t{bits_} << 16;
    float value = 0;
    std::memcpy(&value, &bits, sizeof value);
    return value;
  }

 private:
  uint16_t bits_;
};

using Complex64 = std::complex<float>;
using Complex128 = std::complex<double>;
using VariableRef = std::shared_ptr<Variable>;

template <typename T>
constexpr DataType DataTypeOf() {
  using std::is_same_v;
  if constexpr (is_same_v<T, float>)
    return DataType::kFloat;
  else if constexpr (is_same_v<T, double>)
    return DataType::kDouble;
  else if constexpr (is_same_v<T, Half>)
    return DataType::kHalf;
  else if constexpr (is_same_v<T, BFloat16>)
    return DataType::kBFloat16;
  else if constexpr (is_same_v<T, int8_t>)
    return DataType::kInt8;
  else if constexpr (is_same_v<T, int16_t>)
    return DataType::kInt16;
  else if constexpr (is_same_v<T, int32_t>)
    return DataType::kInt32;
  else if constexpr (is_same_v<T, int64_t>)
    return DataType::kInt64;
  else if constexpr (is_same_v<T, uint8_t>)
    return DataType::kUint8;
  else if constexpr (is_same_v<T, uint16_t>)
    return DataType::kUint16;
  else if constexpr (is_same_v<T, uint32_t>)
    return DataType::kUint32;
  else if constexpr (is_same_v<T, uint64_t>)
    return DataType::kUint64;
  else if constexpr (is_same_v<T, bool>)
    return DataType::kBool;
  else if constexpr (is_same_v<T, Complex64>)
    return DataType::kComplex64;
  else if constexpr (is_same_v<T, Complex128>)
    return DataType::kComplex128;
  else if constexpr (is_same_v<T, std::string>)
    return DataType::kString;
  else if constexpr (is_same_v<T, ResourceHandle>)
    return DataType::kResource;
  else if constexpr (is_same_v<T, Variant>)
    return DataType::kVariant;
  else {
    static_assert(is_same_v<T, VariableRef>, "not an element type");
    return DataType::kRef;
  }
}

// A list of element types. `|` joins two.
template <typename... Ts>
struct Types {};
template <typename... As, typename... Bs>
constexpr Types<As..., Bs...> operator|(Types<As...> /*first*/, Types<Bs...> /*second*/) {
  return {};
}

inline constexpr Types<int32_t, int64_t> kIndexTypes;
inline constexpr Types<float, double> kFullFloatTypes;
inline constexpr auto kFloatTypes = kFullFloatTypes | Types<Half, BFloat16>();
inline constexpr auto kIntegerTypes =
    kIndexTypes | Types<int8_t, int16_t, uint8_t, uint16_t, uint32_t, uint64_t>();
inline constexpr auto kRealTypes = kFloatTypes | kIntegerTypes;
inline constexpr auto kPlainTypes = kRealTypes | Types<bool, Complex64, Complex128>();

// A Types list as a value.
class TypeSet {
 public:
  template <typename... Ts>
  constexpr TypeSet(Types<Ts...> /*types*/)  // NOLINT(google-explicit-constructor)
      : bits_((uint64_t{0} | ... | (uint64_t{1} << static_cast<int>(DataTypeOf<Ts>())))) {}

  constexpr bool contains(DataType dtype) const {
    const auto bit = static_cast<unsigned>(dtype);
    return bit < 64 && ((bits_ >> bit) & 1) != 0;
  }

 private:
  uint64_t bits_;
};

template <typename T>
struct TypeTag {
  using type = T;
};
template <typename Tag>
using TypeOf = typename Tag::type;

absl::Status UnsupportedType(DataType dtype);

// Calls `visit(TypeTag<T>())` for the T of the list that is `dtype`, and returns its Status or
// StatusOr (OK if it returns nothing). Any other type is an error.
//
//   return VisitType(kFloatTypes, x.dtype(), [&](auto tag) { using T = TypeOf<decltype(tag)>; ...
//   });
template <typename T, typename... Rest, typename Visitor>
auto VisitType(Types<T, Rest...> /*types*/, DataType dtype, Visitor&& visit) {
  using Returned = decltype(visit(TypeTag<T>()));
  using Result = std::conditional_t<std::is_void_v<Returned>, absl::Status, Returned>;
  if (dtype == DataTypeOf<T>()) {
    if constexpr (std::is_void_v<Returned>) {
      visit(TypeTag<T>());
      return Result();
    } else {
      return Result(visit(TypeTag<T>()));
    }
  }
  if constexpr (sizeof...(Rest) == 0) {
    return Result(UnsupportedType(dtype));
  } else {
    return Result(VisitType(Types<Rest...>(), dtype, visit));
  }
}

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_TYPES_H_
