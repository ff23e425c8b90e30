#include "tensord/lib/framework/context.h"

#include <cstdint>

#include "gtest/gtest.h"

namespace tensord {
namespace {

TEST(ContextTest, ReusesOnlyAnUnsharedInputOfTheSameTypeAndSize) {
  const Tensor shared = Tensor::Vector<float>({1, 2});
  Tensor inputs[] = {shared, Tensor::Vector<int32_t>({1, 2}), Tensor::Vector<float>({1, 2, 3}),
                     Tensor::Vector<float>({1, 2})};
  const StepContext step;
  const Device device;
  const Context context(step, device, absl::MakeSpan(inputs), {}, {});

  EXPECT_TRUE(context.ReuseOrAllocate({0, 1, 2}, DataType::kFloat, {2})->IsSoleOwner());
  const Tensor reused = context.ReuseOrAllocate({0, 1, 2, 3}, DataType::kFloat, {2, 1}).value();
  EXPECT_EQ(reused.data(), inputs[3].data());
  EXPECT_EQ(reused.shape(), (Shape{2, 1}));
  EXPECT_NE(context.ReuseOrAllocate({3}, DataType::kFloat, {2})->data(), reused.data());
}

}  // namespace
}  // namespace tensord
