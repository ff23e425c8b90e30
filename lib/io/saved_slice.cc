#include "tensord/lib/io/saved_slice.h"

#include <algorithm>
#include <cstdint>
#include <string>

#include "tensord/lib/framework/tensor_coding.h"

namespace tensord {
namespace {

// An element is `kParts` values of type T.
template <typename T, int kPartsPerElement = 1>
struct Stored {
  using Part = T;
  static constexpr int kParts = kPartsPerElement;
};

// Calls `visit(Stored, field)`.
template <typename Visitor>
absl::Status VisitField(DataType dtype, tensorflow::TensorProto& data, Visitor visit) {
  switch (ToProto(dtype)) {
    case tensorflow::DT_FLOAT:
      return visit(Stored<float>(), *data.mutable_float_val());
    case tensorflow::DT_DOUBLE:
      return visit(Stored<double>(), *data.mutable_double_val());
    case tensorflow::DT_COMPLEX64:
      return visit(Stored<float, 2>(), *data.mutable_scomplex_val());
    case tensorflow::DT_COMPLEX128:
      return visit(Stored<double, 2>(), *data.mutable_dcomplex_val());
    case tensorflow::DT_HALF:
      return visit(Stored<uint16_t>(), *data.mutable_half_val());
    case tensorflow::DT_INT8:
    case tensorflow::DT_QINT8:
      return visit(Stored<int8_t>(), *data.mutable_int_val());
    case tensorflow::DT_UINT8:
    case tensorflow::DT_QUINT8:
      return visit(Stored<uint8_t>(), *data.mutable_int_val());
    case tensorflow::DT_INT16:
      return visit(Stored<int16_t>(), *data.mutable_int_val());
    case tensorflow::DT_UINT16:
      return visit(Stored<uint16_t>(), *data.mutable_int_val());
    case tensorflow::DT_INT32:
    case tensorflow::DT_QINT32:
      return visit(Stored<int32_t>(), *data.mutable_int_val());
    case tensorflow::DT_INT64:
      return visit(Stored<int64_t>(), *data.mutable_int64_val());
    case tensorflow::DT_BOOL:
      return visit(Stored<bool>(), *data.mutable_bool_val());
    case tensorflow::DT_STRING:
      return visit(Stored<std::string>(), *data.mutable_string_val());
    default:
      return Unimplemented("A checkpoint in the V1 format cannot hold the type ", dtype);
  }
}

}  // namespace

absl::Status EncodeSliceValues(const Tensor& values, tensorflow::TensorProto& data) {
  return VisitField(values.dtype(), data, [&](auto stored, auto& field) {
    const auto* const parts = values.data<typename decltype(stored)::Part>();
    field.Add(parts, parts + values.num_elements() * stored.kParts);
    return absl::OkStatus();
  });
}

absl::StatusOr<Tensor> DecodeSliceValues(tensorflow::TensorProto data, DataType dtype,
                                         const Shape& shape) {
  Tensor values;
  RETURN_IF_ERROR(VisitField(dtype, data, [&](auto stored, auto& field) -> absl::Status {
    if (field.size() % stored.kParts != 0 || field.size() / stored.kParts != shape.num_elements()) {
      return DataLoss("A slice of shape ", shape, " has ", field.size() / stored.kParts, " values");
    }
    ASSIGN_OR_RETURN(values, Tensor::Allocate(dtype, shape));
    std::move(field.begin(), field.end(), values.mutable_data<typename decltype(stored)::Part>());
    return absl::OkStatus();
  }));
  return values;
}

}  // namespace tensord
