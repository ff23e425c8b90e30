#include "tensord/lib/kernels/ragged/ragged_tensor.h"

#include <cstdint>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/lib/framework/kernel_testing.h"

namespace tensord {
namespace {

using ::testing::ElementsAre;

Tensor Ints(const std::vector<int32_t>& values) { return Tensor::Vector<int32_t>(values); }

// [[[1], [2, 3]], [], [[], [4]]]
RaggedTensor Nested() {
  return RaggedTensor::Make({Ints({0, 2, 2, 4}), Ints({0, 1, 3, 3, 4}), Ints({1, 2, 3, 4})})
      .value();
}

TEST(RaggedTensor, RefusesSplitsThatDoNotDivideTheValues) {
  const std::vector<std::vector<int32_t>> bad = {{}, {1, 2}, {0, 1}, {0, 3}, {0, 3, 2}, {0, -1, 2}};
  for (const std::vector<int32_t>& splits : bad) {
    EXPECT_FALSE(RaggedTensor::Make({Ints(splits), Ints({7, 8})}).ok());
  }
}

TEST(RaggedTensor, JoinsRowsAtEveryLevel) {
  const RaggedTensor input = Nested();
  const RaggedTensor joined = RaggedTensor::Join(input, {{&input, 1, 3}, {&input, 0, 1}}).value();
  EXPECT_THAT(ValuesOf<int32_t>(joined.splits(0)), ElementsAre(0, 0, 2, 4));
  EXPECT_THAT(ValuesOf<int32_t>(joined.splits(1)), ElementsAre(0, 0, 1, 2, 4));
  EXPECT_THAT(ValuesOf<int32_t>(joined.values()), ElementsAre(4, 1, 2, 3));
}

TEST(RaggedTensor, FailsToJoinMoreRowsThanItsSplitsCanCount) {
  constexpr int32_t kMany = 2'000'000'000;
  const RaggedTensor input =
      RaggedTensor::Make({Ints({0, kMany}), MakeTensor<float>({kMany, 0}, {})}).value();
  EXPECT_FALSE(RaggedTensor::Join(input, {{&input, 0, 1}, {&input, 0, 1}}).ok());
}

TEST(RaggedTensor, ChecksWhatComesFromTheWire) {
  EncodedVariant encoded = Nested().Encode().value();
  EXPECT_EQ(RaggedTensor::Decode(encoded).value()->num_rows(), 3);
  encoded.tensors[0] = Tensor();
  EXPECT_FALSE(RaggedTensor::Decode(encoded).ok());
  encoded.tensors.clear();
  EXPECT_FALSE(RaggedTensor::Decode(encoded).ok());
}

}  // namespace
}  // namespace tensord
