#include "tensord/runtime/eager/handle_table.h"

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

TEST(HandleTableTest, HoldsATensorUntilItIsReleased) {
  HandleTable table;
  table.Add({1, 0}, {Tensor::Scalar(5)});
  table.Add({1, 0}, {Tensor::Scalar(6)});
  EXPECT_EQ(table.Find({1, 0}).value_or(HandleTable::Entry()).value.scalar<int32_t>(), 5);
  EXPECT_FALSE(table.Find({1, 1}));
  EXPECT_OK(table.Release({1, 0}));
  EXPECT_FALSE(table.Find({1, 0}));
  EXPECT_ERROR(table.Release({1, 0}), kInvalidArgument, "Op ID: 1, Output num: 0");
}

TEST(HandleTableTest, ForgottenMirrorCanBeFilledAgainOrReleased) {
  HandleTable table;
  table.Add({1, 0}, {Tensor::Scalar(1)});
  table.Add({2, 0}, {Tensor::Scalar(2), HandleTable::Kind::kMirror});
  table.Add({3, 0}, {Tensor::Scalar(3), HandleTable::Kind::kMirror});
  table.ForgetMirrors();
  EXPECT_TRUE(table.Find({1, 0}));
  EXPECT_FALSE(table.Find({2, 0}));
  EXPECT_OK(table.Release({2, 0}));
  table.Add({3, 0}, {Tensor::Scalar(4), HandleTable::Kind::kMirror});
  EXPECT_TRUE(table.Find({3, 0}));
}

}  // namespace
}  // namespace tensord
