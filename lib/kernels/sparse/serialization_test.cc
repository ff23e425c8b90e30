#include "tensord/lib/kernels/sparse/serialization.h"

#include <cstdint>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/lib/framework/kernel_testing.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/kernels/sparse/batching.h"

namespace tensord {
namespace {

using ::testing::ElementsAre;

SparseTensor WordsInRows(int64_t rows) {
  return SparseTensor::Make(MakeTensor<int64_t>({3, 2}, {0, 1, 3, 0, 3, 4}),
                            MakeTensor<std::string>({3}, {"a", "b", "c"}), Shape{rows, 5})
      .value();
}

TEST(SparseSerialization, RowsCrossTheWireAndStackInAnotherShape) {
  const std::vector<SparseTensor> rows = UnstackSparse(WordsInRows(4)).value();
  for (const DataType form : {DataType::kString, DataType::kVariant}) {
    tensorflow::TensorProto proto;
    ASSERT_TRUE(EncodeTensor(SerializeSparse(rows, {2, 2}, form).value(), proto).ok());
    const SparseTensor stacked =
        DeserializeSparse(DecodeTensor(proto).value(), DataType::kString).value();
    EXPECT_EQ(stacked.shape(), (Shape{2, 2, 5}));
    EXPECT_THAT(ValuesOf<int64_t>(stacked.indices()), ElementsAre(0, 0, 1, 1, 1, 0, 1, 1, 4));
    EXPECT_THAT(ValuesOf<std::string>(stacked.values()), ElementsAre("a", "b", "c"));
  }
}

TEST(SparseSerialization, RefusesPartsThatWereNeverSet) {
  for (const DataType form : {DataType::kString, DataType::kVariant}) {
    EXPECT_FALSE(DeserializeSparse(Tensor::Zeros(form, {3}).value(), DataType::kFloat).ok());
  }
}

TEST(SparseSerialization, RefusesMoreEmptyRowsThanMemoryHolds) {
  EXPECT_EQ(UnstackSparse(WordsInRows(int64_t{1} << 40)).status().code(),
            absl::StatusCode::kResourceExhausted);
}

}  // namespace
}  // namespace tensord
