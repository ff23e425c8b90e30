#include "tensord/lib/kernels/state/assign_ops.h"

#include <cstdint>
#include <memory>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/lib/kernels/state/ref_variable.h"
#include "tensord/lib/kernels/state/variable_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

using testing::ElementsAre;

TEST(AssignAdd, WorksInPlaceUnlessTheValueIsHeld) {
  KernelTester tester(RegisterAssignOps);
  const Tensor ref = RefTo(Floats({1, 2}));
  const char* const first_buffer = ValueBehind(ref).data();
  ASSERT_OK(tester.Run("AssignAdd", {ref, Floats({10, 10})}));
  EXPECT_EQ(static_cast<const void*>(ValueBehind(ref).data()), first_buffer);

  const Tensor held = ValueBehind(ref);
  ASSERT_OK(tester.Run("AssignSub", {ref, Floats({1, 1})}));
  EXPECT_THAT(ValuesOf<float>(held), ElementsAre(11, 12));
  EXPECT_THAT(ValuesOf<float>(ValueBehind(ref)), ElementsAre(10, 11));
}

TEST(Assign, ValidatesAgainstTheDeclaredShapeAndThenTheValues) {
  KernelTester tester(RegisterAssignOps);
  const Tensor ref =
      Tensor::Scalar<VariableRef>(std::make_shared<RefVariable>("w", DataType::kFloat, Shape{2}));
  EXPECT_ERROR(tester.Run("AssignAdd", {ref, Floats({1})}), kFailedPrecondition, "value w");
  EXPECT_ERROR(tester.Run("Assign", {ref, Floats({1})}), kInvalidArgument, "[2] rhs shape= [1]");
  EXPECT_OK(tester.Run("Assign", {ref, Floats({1})}, {{"validate_shape", "false"}}));
  EXPECT_ERROR(tester.Run("Assign", {ref, Floats({1, 2})}), kInvalidArgument, "[1] rhs shape= [2]");
  EXPECT_ERROR(tester.Run("AssignAdd", {ref, Floats({1, 2})}), kInvalidArgument, "shape [2]");
}

TEST(AssignVariableOp, CannotChangeTheType) {
  KernelTester tester(RegisterAssignOps);
  const Tensor handle = HandleTo(tester.device(), "w");
  ASSERT_OK(tester.Run("AssignVariableOp", {handle, Floats({1})}));
  EXPECT_ERROR(tester.Run("AssignVariableOp", {handle, Ints({1})}), kInvalidArgument, "dtype");
  EXPECT_ERROR(tester.Run("AssignAddVariableOp", {handle, Ints({1})}), kInvalidArgument, "dtype");
}

TEST(CountUpTo, ReturnsTheOldValueUntilTheLimit) {
  KernelTester tester(RegisterAssignOps);
  const Tensor ref = RefTo(Tensor::Scalar<int64_t>(4));
  EXPECT_EQ(tester.RunOne("CountUpTo", {ref}, {{"limit", "5"}})->scalar<int64_t>(), 4);
  EXPECT_ERROR(tester.Run("CountUpTo", {ref}, {{"limit", "5"}}), kOutOfRange, "limit of 5");
}

}  // namespace
}  // namespace tensord
