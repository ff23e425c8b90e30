#include "tensord/runtime/link/tensor_packing.h"

#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

Tensor Bytes(const std::vector<uint8_t>& bytes) { return Tensor::Vector<uint8_t>(bytes); }

TEST(TensorPackingTest, StringsAreTheirSizesAndThenTheirBytes) {
  const std::vector<std::string> texts = {"ab", "", std::string(128, 'c')};
  ASSERT_OK_AND_ASSIGN(const Tensor bytes, PackTensor(Tensor::Vector<std::string>(texts)));
  EXPECT_EQ(std::string(bytes.data(), bytes.num_bytes()),
            std::string("\2\0\x80\1", 4) + "ab" + texts[2]);
  ASSERT_OK_AND_ASSIGN(const Tensor value, UnpackTensor(DataType::kString, {3, 1}, bytes));
  EXPECT_EQ(value.shape(), (Shape{3, 1}));
  EXPECT_TRUE(value.span<std::string>() == absl::MakeConstSpan(texts));
}

TEST(TensorPackingTest, RefusesStringsThatDoNotFitTheirBytes) {
  for (const Tensor& bytes : {Bytes({}), Bytes({2, 'a'}), Bytes({1, 'a', 'b'}), Bytes({0x80}),
                              Bytes(std::vector<uint8_t>(12, 0xff))}) {
    EXPECT_ERROR(UnpackTensor(DataType::kString, {1}, bytes), kInvalidArgument, "cannot be parsed");
  }
  EXPECT_ERROR(UnpackTensor(DataType::kString, {1 << 30, 1 << 30}, Bytes({0})), kInvalidArgument,
               "");
}

}  // namespace
}  // namespace tensord
