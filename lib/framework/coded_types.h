// The quantized, 8-bit float and 4-bit integer types. Their tensors are stored, moved and cast, but
// not computed with. An element of a 4-bit type has a byte to itself, and is its low half.
#ifndef TENSORD_LIB_FRAMEWORK_CODED_TYPES_H_
#define TENSORD_LIB_FRAMEWORK_CODED_TYPES_H_

#include "tensord/lib/framework/types.h"

namespace tensord {

// The integer type that has the bits of a quantized one. Any other type is its own.
constexpr DataType Unquantized(DataType dtype) {
  switch (dtype) {
    case DataType::kQInt8:
      return DataType::kInt8;
    case DataType::kQUint8:
      return DataType::kUint8;
    case DataType::kQInt16:
      return DataType::kInt16;
    case DataType::kQUint16:
      return DataType::kUint16;
    case DataType::kQInt32:
      return DataType::kInt32;
    default:
      return dtype;
  }
}

constexpr bool IsFloat8(DataType dtype) {
  return dtype >= DataType::kFloat8E5M2 && dtype <= DataType::kFloat8E5M2FNUZ;
}

constexpr bool IsFourBit(DataType dtype) {
  return dtype == DataType::kInt4 || dtype == DataType::kUint4;
}

constexpr bool IsCoded(DataType dtype) {
  return Unquantized(dtype) != dtype || IsFloat8(dtype) || IsFourBit(dtype);
}

// Names for the type lists of kernels. No element is ever one of these.
struct QInt8;
struct QUint8;
struct QInt16;
struct QUint16;
struct QInt32;

template <>
constexpr DataType DataTypeOf<QInt8>() {
  return DataType::kQInt8;
}
template <>
constexpr DataType DataTypeOf<QUint8>() {
  return DataType::kQUint8;
}
template <>
constexpr DataType DataTypeOf<QInt16>() {
  return DataType::kQInt16;
}
template <>
constexpr DataType DataTypeOf<QUint16>() {
  return DataType::kQUint16;
}
template <>
constexpr DataType DataTypeOf<QInt32>() {
  return DataType::kQInt32;
}

inline constexpr Types<QInt8, QUint8, QInt16, QUint16, QInt32> kQuantizedTypes;

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_CODED_TYPES_H_
