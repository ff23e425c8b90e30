#include "tensord/lib/kernels/array/containers.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

// Items 0 and 2 of three are unset; float; at most 5; element shape [].
const std::string kMetadata("\2\0\2\1\5", 5);

EncodedVariant EncodedList(std::string metadata) {
  EncodedVariant encoded;
  encoded.metadata = std::move(metadata);
  encoded.tensors = {Tensor::Scalar(1.5F)};
  return encoded;
}

TEST(ContainersTest, AListKeepsItsWireForm) {
  ASSERT_OK_AND_ASSIGN(const auto list, TensorList::Decode(EncodedList(kMetadata)));
  ASSERT_EQ(list->size(), 3);
  EXPECT_FALSE(list->items()[0].has_value());
  EXPECT_EQ(list->items()[1].scalar<float>(), 1.5F);
  EXPECT_EQ(list->max_size, 5);
  EXPECT_EQ(list->element_shape, Shape());
  ASSERT_OK_AND_ASSIGN(const EncodedVariant encoded, list->Encode());
  EXPECT_EQ(encoded.metadata, kMetadata);
  EXPECT_EQ(encoded.tensors.size(), 1);
}

TEST(ContainersTest, RefusesAMalformedList) {
  for (const std::string& metadata :
       {std::string(), kMetadata.substr(0, 4), kMetadata + "\xFF", std::string("\1\7\1\5"),
        std::string("\2\1\1\1\5"), std::string("\1\1\3\5")}) {
    EXPECT_ERROR(TensorList::Decode(EncodedList(metadata)), kInvalidArgument, "malformed");
  }
}

TEST(ContainersTest, AListTooLongForTheMemoryIsAnError) {
  TensorList list(DataType::kFloat, std::nullopt);
  EXPECT_ERROR(list.Resize(int64_t{1} << 50), kResourceExhausted, "OOM");
}

TEST(ContainersTest, NestingIsBounded) {
  auto nest = std::make_shared<Optional>();
  for (int depth = 1; depth < Container::kMaxDepth; ++depth) {
    const Tensor inner = WrapVariant(std::exchange(nest, std::make_shared<Optional>()));
    ASSERT_OK(nest->Append(inner));
  }
  EXPECT_ERROR(Optional().Append(WrapVariant(nest)), kInvalidArgument, "nested too deeply");
}

}  // namespace
}  // namespace tensord
