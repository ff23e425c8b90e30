#include "tensord/lib/kernels/state/variable_ops.h"

#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/lib/kernels/state/assign_ops.h"
#include "tensord/lib/kernels/state/variable_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

using testing::ElementsAre;

class VariableOps : public testing::Test {
 protected:
  absl::StatusOr<Tensor> Node(const char* op, const std::string& shared_name,
                              const char* dtype = "DT_FLOAT") {
    return tester_.RunOne(
        op, {},
        {{"dtype", dtype}, {"shape", "<dim <size: 2>>"}, {"shared_name", "'" + shared_name + "'"}});
  }
  absl::StatusOr<Tensor> Read(const Tensor& handle, const char* dtype = "DT_FLOAT") {
    return tester_.RunOne("ReadVariableOp", {handle}, {{"dtype", dtype}});
  }
  void Assign(const Tensor& handle) {
    ASSERT_OK(tester_.Run("AssignVariableOp", {handle, Floats({1, 2})}));
  }

  KernelTester tester_{RegisterVariableOps, RegisterAssignOps};
};

TEST_F(VariableOps, RefVariablesAreSharedByNameWhichDefaultsToTheNodes) {
  const auto variable = [&](const char* name) {
    return Node("VariableV2", name)->scalar<VariableRef>();
  };
  EXPECT_EQ(variable(""), variable("node"));
  EXPECT_NE(variable("a"), variable("b"));
  EXPECT_ERROR(Node("VariableV2", "a", "DT_INT64"), kInvalidArgument, "wrong dtype");
  EXPECT_ERROR(Node("VariableV2", "_a"), kInvalidArgument, "cannot start with '_'");
}

TEST_F(VariableOps, TheTwoKindsDoNotShareANamespace) {
  Assign(*Node("VarHandleOp", "a"));
  EXPECT_FALSE(tester_.RunOne("IsVariableInitialized", {*Node("VariableV2", "a")})->scalar<bool>());
}

TEST_F(VariableOps, AKeptHandleNoticesThatItsContainerWasCleared) {
  const Tensor handle = *Node("VarHandleOp", "weights");
  EXPECT_ERROR(Read(handle), kFailedPrecondition, "weights");
  Assign(handle);
  EXPECT_THAT(ValuesOf<float>(*Read(handle)), ElementsAre(1, 2));
  EXPECT_ERROR(Read(handle, "DT_INT32"), kInvalidArgument, "wrong dtype");
  tester_.device().resources->Clear("test");
  EXPECT_FALSE(tester_.RunOne("VarIsInitializedOp", {handle})->scalar<bool>());
  EXPECT_ERROR(Read(handle), kFailedPrecondition, "weights");
}

TEST_F(VariableOps, EachAnonymousHandleIsANewVariable) {
  const std::string anonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
  const Tensor first = *Node("VarHandleOp", anonymous);
  Assign(first);
  EXPECT_OK(Read(first));
  EXPECT_FALSE(Read(*Node("VarHandleOp", anonymous)).ok());
}

TEST_F(VariableOps, RefusesHandlesThatAreNotForThisDevice) {
  EXPECT_ERROR(Read(HandleTo(Device{"/elsewhere"}, "a")), kInvalidArgument, "device /elsewhere");
  EXPECT_ERROR(Read(*Tensor::Allocate(DataType::kResource, {0})), kInvalidArgument, "Empty");
  EXPECT_FALSE(Read(Tensor::Scalar(ResourceHandle())).ok());
}

TEST_F(VariableOps, GatherDoesNotShareTheTable) {
  const Tensor handle = *Node("VarHandleOp", "table");
  Assign(handle);
  ASSERT_OK_AND_ASSIGN(const Tensor rows, tester_.RunOne("ResourceGather", {handle, Ints({0, 1})},
                                                         {{"dtype", "DT_FLOAT"}}));
  EXPECT_THAT(ValuesOf<float>(rows), ElementsAre(1, 2));
  EXPECT_TRUE(rows.IsSoleOwner());
}

TEST_F(VariableOps, DestroyingTwiceFailsOnlyIfAsked) {
  const Tensor handle = *Node("VarHandleOp", "a");
  Assign(handle);
  const KernelTester::AttrTexts strict = {{"ignore_lookup_error", "false"}};
  EXPECT_OK(tester_.Run("DestroyResourceOp", {handle}, strict));
  EXPECT_OK(tester_.Run("DestroyResourceOp", {handle}));
  EXPECT_ERROR(tester_.Run("DestroyResourceOp", {handle}, strict), kNotFound, "test/a");
}

}  // namespace
}  // namespace tensord
