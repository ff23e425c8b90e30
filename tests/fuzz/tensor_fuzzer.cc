// The input is a TensorProto.
#include "absl/log/check.h"
#include "google/protobuf/text_format.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/tests/fuzz/fuzz_target.h"

namespace tensord {

using tensorflow::TensorProto;

absl::Status ParseFuzzInput(std::string_view input) {
  TensorProto proto;
  if (!proto.ParseFromString(input)) return InvalidArgument("Not a TensorProto");
  ASSIGN_OR_RETURN(const Tensor tensor, DecodeTensor(proto));
  if (tensor.num_elements() > 1000) return absl::OkStatus();

  // The elements survive a trip through the other form.
  TensorProto packed;
  TensorProto fields;
  TensorProto packed_again;
  RETURN_IF_ERROR(EncodeTensor(tensor, packed));
  RETURN_IF_ERROR(EncodeTensor(tensor, fields, TensorForm::kFields));
  const absl::StatusOr<Tensor> copy = DecodeTensor(fields);
  CHECK(copy.ok() || absl::IsResourceExhausted(copy.status())) << copy.status();
  RETURN_IF_ERROR(copy.status());
  RETURN_IF_ERROR(EncodeTensor(*copy, packed_again));
  CHECK(packed.SerializeAsString() == packed_again.SerializeAsString());
  return absl::OkStatus();
}

std::vector<std::string> FuzzSeeds() {
  std::vector<std::string> seeds;
  for (const char* text : {
           "dtype: DT_FLOAT float_val: [1, 2]",
           "dtype: DT_BOOL bool_val: true",
           "dtype: DT_COMPLEX64 scomplex_val: [1, 2, 3]",
           "dtype: DT_STRING string_val: ['a', 'bc']",
           "dtype: DT_RESOURCE resource_handle_val { name: 'v' "
           "dtypes_and_shapes { dtype: DT_HALF shape { dim { size: -1 } } } }",
           "dtype: DT_VARIANT variant_val { type_name: 'list' metadata: 'm' "
           "tensors { dtype: DT_INT64 int64_val: 7 } }",
       }) {
    TensorProto proto;
    CHECK(google::protobuf::TextFormat::ParseFromString(text, &proto));
    EncodeShape(Shape{2, 2}, *proto.mutable_tensor_shape());
    seeds.push_back(proto.SerializeAsString());
    TensorProto packed;
    CHECK_OK(EncodeTensor(DecodeTensor(proto).value(), packed));
    seeds.push_back(packed.SerializeAsString());
  }
  return seeds;
}

}  // namespace tensord
