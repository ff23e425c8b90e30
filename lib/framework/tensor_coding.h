// Tensors and shapes to and from their protobuf messages. Decoding trusts nothing.
#ifndef TENSORD_LIB_FRAMEWORK_TENSOR_CODING_H_
#define TENSORD_LIB_FRAMEWORK_TENSOR_CODING_H_

#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"
#include "tensord/protobuf/tensor.pb.h"

namespace tensord {

inline tensorflow::DataType ToProto(DataType dtype) {
  return static_cast<tensorflow::DataType>(dtype);
}
// A number that the wire format lacks becomes kInvalid, so that no request can forge a kRef.
inline DataType FromProto(int dtype) {
  return tensorflow::DataType_IsValid(dtype) ? static_cast<DataType>(dtype) : DataType::kInvalid;
}

void EncodeShape(const PartialShape& shape, tensorflow::TensorShapeProto& proto);
absl::StatusOr<PartialShape> DecodePartialShape(const tensorflow::TensorShapeProto& proto);
// Every dimension must be known.
absl::StatusOr<Shape> DecodeShape(const tensorflow::TensorShapeProto& proto);

enum class TensorForm {
  kPacked,  // All in `tensor_content`, which stock tasks parse fastest.
  kFields,  // Strings, resources and variants in their typed fields, as Python's reader needs.
};

// Fails for a variant that has no wire form.
absl::Status EncodeTensor(const Tensor& tensor, tensorflow::TensorProto& proto,
                          TensorForm form = TensorForm::kPacked);
// Accepts either form. A short typed list repeats its last value; an empty one means zeros.
absl::StatusOr<Tensor> DecodeTensor(const tensorflow::TensorProto& proto);

// Makes each bool 0 or 1. Call it on a tensor whose bytes were copied from outside.
void NormalizeBools(Tensor& tensor);

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_TENSOR_CODING_H_
