#include "tensord/lib/kernels/lists/tensor_array.h"

#include <cstdint>
#include <limits>
#include <memory>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/lib/framework/kernel_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

using ::testing::ElementsAre;

class TensorArrayTest : public testing::Test {
 protected:
  ThreadPool pool_{1};
  const std::shared_ptr<TensorArray> array_ =
      TensorArray::Create({"array", DataType::kFloat, {}, /*dynamic_size=*/true}, 0).value();
};

TEST_F(TensorArrayTest, AReadGivesUpTheElement) {
  ASSERT_OK(array_->Write(pool_, 2, Tensor::Scalar(1.0F)));
  EXPECT_TRUE(array_->Read(2).value().IsSoleOwner());
  EXPECT_ERROR(array_->Read(2), kInvalidArgument, "twice");
}

TEST_F(TensorArrayTest, AGradientSumsItsWritesWithoutChangingThem) {
  const Tensor pair = MakeTensor<float>({2}, {1, 2});
  ASSERT_OK(array_->Write(pool_, 0, pair));
  ASSERT_OK_AND_ASSIGN(const std::shared_ptr<TensorArray> gradient, array_->MakeGradient({}));
  for (int i = 0; i < 3; ++i) ASSERT_OK(gradient->Write(pool_, 0, pair));
  EXPECT_THAT(ValuesOf<float>(gradient->Read(0).value()), ElementsAre(3, 6));
  EXPECT_THAT(ValuesOf<float>(pair), ElementsAre(1, 2));
  EXPECT_ERROR(array_->Write(pool_, 1, pair), kInvalidArgument, "not resizeable");
}

TEST_F(TensorArrayTest, RefusesToOutgrowTheMemory) {
  EXPECT_ERROR(array_->GrowTo(std::numeric_limits<int64_t>::max()), kResourceExhausted, "OOM");
}

}  // namespace
}  // namespace tensord
