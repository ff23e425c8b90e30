#include "tensord/lib/framework/tensor.h"

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "gtest/gtest.h"
#include "tensord/lib/framework/variant.h"
#include "tensord/platform/memory.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

TEST(TensorTest, ZerosAreAlignedAndZero) {
  ASSERT_OK_AND_ASSIGN(const Tensor tensor, Tensor::Zeros(DataType::kInt32, {2, 2}));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor.data()) % kBlockAlignment, 0);
  EXPECT_EQ(tensor.num_bytes(), 16);
  EXPECT_EQ(tensor.span<int32_t>(), absl::Span<const int32_t>({0, 0, 0, 0}));
}

TEST(TensorTest, AnEmptyTensorHasAValue) {
  EXPECT_TRUE(Tensor::Allocate(DataType::kString, {0, 3})->has_value());
  EXPECT_FALSE(Tensor().has_value());
}

TEST(TensorTest, RefusesWhatCannotBeAllocated) {
  EXPECT_ERROR(Tensor::Allocate(DataType::kFloat, {2, -3}), kInvalidArgument, "[2,-3]");
  EXPECT_ERROR(Tensor::Allocate(DataType::kInvalid, {}), kInvalidArgument, "type");
  for (const int bits : {50, 62}) {
    EXPECT_ERROR(Tensor::Allocate(DataType::kFloat, {int64_t{1} << bits}), kResourceExhausted,
                 "OOM");
  }
}

TEST(TensorTest, CopiesAndViewsShareOwnership) {
  const Tensor tensor = Tensor::Vector<int32_t>({1, 2, 3, 4});
  for (Tensor other : {tensor, tensor.Reshaped({2, 2}), tensor.Rows(0, 1)}) {
    EXPECT_EQ(other.data(), tensor.data());
    EXPECT_FALSE(other.IsSoleOwner());
    other.Reset();
    EXPECT_FALSE(other.has_value());
  }
  EXPECT_TRUE(tensor.IsSoleOwner());
}

TEST(TensorTest, RowsOutliveTheirTensorAndCloneAlone) {
  const Tensor rows =
      Tensor::Vector<std::string>({"a", "b", "c", "d", "e", "f"}).Reshaped({3, 2}).Rows(1, 2);
  ASSERT_OK_AND_ASSIGN(const Tensor clone, rows.Clone());
  EXPECT_EQ(clone.shape(), (Shape{1, 2}));
  EXPECT_NE(clone.data(), rows.data());
  EXPECT_EQ(clone.span<std::string>(), absl::Span<const std::string>({"c", "d"}));
}

TEST(TensorTest, TheLastViewDestroysEveryObject) {
  const auto value = std::make_shared<EncodedVariant>();
  Tensor view = Tensor::Vector<Variant>({Variant(value), Variant(value)}).Rows(1, 2);
  EXPECT_EQ(value.use_count(), 3);
  view = Tensor();
  EXPECT_EQ(value.use_count(), 1);
}

TEST(TensorTest, MayBeAssignedATensorThatItHolds) {
  auto value = std::make_shared<EncodedVariant>();
  const Tensor& inner = value->tensors.emplace_back(Tensor::Scalar<int32_t>(7));
  Tensor outer = Tensor::Scalar(Variant(std::move(value)));
  outer = inner;
  EXPECT_EQ(outer.scalar<int32_t>(), 7);
  EXPECT_TRUE(outer.IsSoleOwner());
}

}  // namespace
}  // namespace tensord
