#include "tensord/lib/framework/tensor_coding.h"

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"
#include "tensord/lib/framework/resource_handle.h"
#include "tensord/lib/framework/variant.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

using tensorflow::TensorProto;

TensorProto VectorProto(std::string_view dtype, int64_t size, std::string_view fields) {
  const std::string text =
      absl::StrCat("dtype: DT_", dtype, " tensor_shape { dim { size: ", size, " } } ", fields);
  TensorProto proto;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &proto)) << text;
  return proto;
}

TensorProto Encode(const Tensor& tensor, TensorForm form = TensorForm::kPacked) {
  TensorProto proto;
  EXPECT_OK(EncodeTensor(tensor, proto, form));
  return proto;
}

Tensor Wrap(Tensor inner) {
  auto value = std::make_shared<EncodedVariant>();
  value->type_name = "Box";
  value->metadata = "label";
  value->tensors = {std::move(inner), Tensor()};
  return Tensor::Scalar(Variant(std::move(value)));
}

template <typename T>
void ExpectDecodes(std::string_view dtype, std::string_view fields, absl::Span<const T> expected) {
  const TensorProto wanted = Encode(Tensor::Vector<T>(expected));
  for (const TensorProto& proto : {VectorProto(dtype, expected.size(), fields), wanted}) {
    ASSERT_OK_AND_ASSIGN(const Tensor tensor, DecodeTensor(proto));
    EXPECT_EQ(Encode(tensor).SerializeAsString(), wanted.SerializeAsString()) << fields;
  }
}

TEST(TensorCodingTest, TypedFieldsRepeatTheirLastValue) {
  ExpectDecodes<float>("FLOAT", "", {0, 0});
  ExpectDecodes<float>("FLOAT", "float_val: [1, 2]", {1, 2, 2});
  ExpectDecodes<double>("DOUBLE", "double_val: [1, 2, 3]", {1, 2});
  ExpectDecodes<Half>("HALF", "half_val: 0x3C00", {Half(1), Half(1)});
  ExpectDecodes<BFloat16>("BFLOAT16", "half_val: 0xC000", {BFloat16(-2)});
  ExpectDecodes<int8_t>("INT8", "int_val: [-128, 127]", {-128, 127});
  ExpectDecodes<int16_t>("INT16", "int_val: -300", {-300});
  ExpectDecodes<int32_t>("INT32", "int_val: 4", {});
  ExpectDecodes<int64_t>("INT64", "int64_val: -5000000000", {-5'000'000'000});
  ExpectDecodes<uint32_t>("UINT32", "uint32_val: 4000000000", {4'000'000'000});
  ExpectDecodes<uint64_t>("UINT64", "uint64_val: 5000000000", {5'000'000'000});
  ExpectDecodes<bool>("BOOL", "bool_val: [false, true]", {false, true, true});
  ExpectDecodes<Complex64>("COMPLEX64", "scomplex_val: [1, 2, 3]", {{1, 2}, {1, 2}});
  ExpectDecodes<Complex128>("COMPLEX128", "dcomplex_val: [1, 2]", {{1, 2}});
  ExpectDecodes<std::string>("STRING", "string_val: ['', 'b']", {"", "b", "b"});
}

TEST(TensorCodingTest, BoolsBecomeZeroOrOne) {
  ExpectDecodes<bool>("BOOL", R"(tensor_content: '\0\7')", {false, true});
}

TEST(TensorCodingTest, PackedStringsAreLengthsThenBytes) {
  const Tensor strings = Tensor::Vector<std::string>({"ab", std::string(200, 'c')});
  EXPECT_EQ(Encode(strings).tensor_content(), "\002\310\001ab" + std::string(200, 'c'));
  EXPECT_EQ(Encode(strings, TensorForm::kFields).string_val(0), "ab");
}

TEST(TensorCodingTest, HandlesAndVariantsSurviveBothForms) {
  const Tensor handle = Tensor::Scalar(ResourceHandle(
      {"cpu", "box", "w", "N10tensorflow3VarE", {{DataType::kFloat, Shape{-1, 2}}}}));
  const TensorProto handle_proto = Encode(handle, TensorForm::kFields);
  EXPECT_EQ(handle_proto.resource_handle_val(0).hash_code(), 0xf23c5122fe0979e5);
  for (const TensorForm form : {TensorForm::kPacked, TensorForm::kFields}) {
    ASSERT_OK_AND_ASSIGN(const Tensor tensor, DecodeTensor(Encode(Wrap(handle), form)));
    ASSERT_OK_AND_ASSIGN(const EncodedVariant box, tensor.scalar<Variant>().value()->Encode());
    EXPECT_EQ(box.type_name + box.metadata, "Boxlabel");
    ASSERT_EQ(box.tensors.size(), 2);
    EXPECT_EQ(Encode(box.tensors[0], TensorForm::kFields).SerializeAsString(),
              handle_proto.SerializeAsString());
    EXPECT_FALSE(box.tensors[1].has_value());
  }
}

TEST(TensorCodingTest, PassesOnTheHashCodeOfAnotherTasksHandle) {
  const TensorProto proto =
      VectorProto("RESOURCE", 1, "resource_handle_val { maybe_type_name: 'Var' hash_code: 77 }");
  ASSERT_OK_AND_ASSIGN(const Tensor handle, DecodeTensor(proto));
  EXPECT_EQ(Encode(handle, TensorForm::kFields).resource_handle_val(0).hash_code(), 77);
}

TEST(TensorCodingTest, RefusesMalformedTensors) {
  constexpr int64_t kHuge = int64_t{1} << 45;
  const std::pair<TensorProto, std::string_view> cases[] = {
      {VectorProto("FLOAT", 2, "tensor_content: 'abc'"), "3 bytes"},
      {VectorProto("FLOAT", 0, "tensor_content: 'abcd'"), "4 bytes"},
      {VectorProto("FLOAT", kHuge, "tensor_content: 'abcd'"), "4 bytes"},
      {VectorProto("FLOAT", -1, ""), "[?]"},
      {VectorProto("FLOAT", -2, ""), "-2"},
      {VectorProto("INVALID", 1, ""), "type"},
      {VectorProto("FLOAT_REF", 1, ""), "type"},
      {VectorProto("STRING", kHuge, "tensor_content: 'abcd'"), "4 bytes"},
      {VectorProto("STRING", 1, R"(tensor_content: '\5xy')"), "content"},
      {VectorProto("STRING", 1, R"(tensor_content: '\1xy')"), "content"},
      {VectorProto("STRING", 1, R"(tensor_content: '\200')"), "content"},
      {VectorProto("RESOURCE", 1, R"(tensor_content: '\1\377')"), "content"},
  };
  for (const auto& [proto, cause] : cases) {
    EXPECT_ERROR(DecodeTensor(proto), kInvalidArgument, cause);
  }
}

TEST(TensorCodingTest, RefusesToRepeatAStringBeyondMemory) {
  TensorProto proto = VectorProto("STRING", 1 << 20, "");
  proto.add_string_val(std::string(16 << 20, 'x'));
  EXPECT_ERROR(DecodeTensor(proto), kResourceExhausted, "OOM");
}

TEST(TensorCodingTest, RefusesDeeplyNestedVariants) {
  Tensor nested = Tensor::Scalar(1.0F);
  for (int i = 0; i < 40; ++i) nested = Wrap(nested);
  EXPECT_ERROR(DecodeTensor(Encode(nested)), kInvalidArgument, "nested");
}

TEST(TensorCodingTest, AReferenceNeitherLeavesNorArrives) {
  TensorProto proto;
  EXPECT_ERROR(EncodeTensor(Tensor::Scalar(VariableRef()), proto), kInternal, "reference");
  proto.set_dtype(ToProto(DataType::kRef));
  EXPECT_ERROR(DecodeTensor(proto), kInvalidArgument, "type");
}

}  // namespace
}  // namespace tensord
