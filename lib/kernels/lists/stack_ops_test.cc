#include "tensord/lib/kernels/lists/stack_ops.h"

#include <cstdint>

#include "gtest/gtest.h"
#include "tensord/lib/framework/kernel_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

TEST(StackOpsTest, AStackIsBoundedAndLastInFirstOut) {
  KernelTester tester(RegisterStackOps);
  const KernelTester::AttrTexts of_ints = {{"elem_type", "DT_INT32"}};
  ASSERT_OK_AND_ASSIGN(const Tensor stack, tester.RunOne("StackV2", {Tensor::Scalar(2)}, of_ints));
  const auto push = [&](int32_t x) {
    return tester.Run("StackPushV2", {stack, Tensor::Scalar(x)});
  };
  const auto pop = [&] { return tester.RunOne("StackPopV2", {stack}, of_ints); };
  EXPECT_ERROR(pop(), kInvalidArgument, "is empty");
  ASSERT_OK(push(1));
  ASSERT_OK(push(2));
  EXPECT_ERROR(push(3), kInvalidArgument, "overflowed");
  EXPECT_EQ(pop().value().scalar<int32_t>(), 2);
  ASSERT_OK(tester.Run("StackCloseV2", {stack}));
  EXPECT_ERROR(pop(), kInvalidArgument, "closed");
}

}  // namespace
}  // namespace tensord
