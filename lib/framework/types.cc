#include "tensord/lib/framework/types.h"

#include "absl/strings/ascii.h"
#include "tensord/protobuf/tensor.pb.h"

namespace tensord {

std::string DataTypeName(DataType dtype) {
  if (dtype == DataType::kRef) return "reference";
  const int number = static_cast<int>(dtype);
  if (!tensorflow::DataType_IsValid(number)) return absl::StrCat("unknown type ", number);
  return absl::AsciiStrToLower(tensorflow::DataType_Name(number).substr(sizeof "DT_" - 1));
}

int DataTypeSize(DataType dtype) {
  switch (dtype) {
    case DataType::kBool:
    case DataType::kInt8:
    case DataType::kUint8:
    case DataType::kQInt8:
    case DataType::kQUint8:
    case DataType::kFloat8E5M2:
    case DataType::kFloat8E4M3FN:
    case DataType::kFloat8E4M3FNUZ:
    case DataType::kFloat8E4M3B11FNUZ:
    case DataType::kFloat8E5M2FNUZ:
    case DataType::kInt4:
    case DataType::kUint4:
      return 1;
    case DataType::kHalf:
    case DataType::kBFloat16:
    case DataType::kInt16:
    case DataType::kUint16:
    case DataType::kQInt16:
    case DataType::kQUint16:
      return 2;
    case DataType::kFloat:
    case DataType::kInt32:
    case DataType::kUint32:
    case DataType::kQInt32:
      return 4;
    case DataType::kDouble:
    case DataType::kInt64:
    case DataType::kUint64:
    case DataType::kComplex64:
      return 8;
    case DataType::kComplex128:
      return sizeof(Complex128);
    case DataType::kString:
      return sizeof(std::string);
    case DataType::kResource:  // All three are one shared pointer; tensor.cc checks that.
    case DataType::kVariant:
    case DataType::kRef:
      return sizeof(VariableRef);
    default:
      return 0;
  }
}

absl::Status UnsupportedType(DataType dtype) {
  return Unimplemented("tensord does not support the type ", dtype, " here");
}

}  // namespace tensord
