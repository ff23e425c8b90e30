#include "tensord/lib/kernels/array/layout.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/lib/framework/kernel_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

class LayoutTest : public testing::Test {
 protected:
  int64_t Random(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

  Tensor RandomTensor(DataType dtype, const Shape& shape) {
    Tensor tensor = Tensor::Allocate(dtype, shape).value();
    if (dtype == DataType::kString) {
      for (std::string& text : tensor.mutable_span<std::string>()) text = std::to_string(random_());
    } else {
      std::generate_n(tensor.mutable_data(), tensor.num_bytes(), [&] { return random_(); });
    }
    return tensor;
  }

  Layout RandomLayout(const Shape& shape) {
    Layout layout(shape);
    std::vector<int64_t> order(shape.rank());
    std::iota(order.begin(), order.end(), 0);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (Random(2) == 0) continue;
      const int64_t step = Random(5) - 2;
      const int64_t begin = Random(shape[axis]);
      const int64_t room = step > 0 ? shape[axis] - 1 - begin : begin;
      layout.Slice(axis, begin, step == 0 ? Random(70) : room / std::abs(step) + 1, step);
    }
    if (Random(2) == 0) std::shuffle(order.begin(), order.end(), random_);
    return layout.Permute(order);
  }

  static std::string Element(const Tensor& tensor, int64_t index) {
    if (tensor.dtype() == DataType::kString) return tensor.data<std::string>()[index];
    const size_t size = DataTypeSize(tensor.dtype());
    return {tensor.data() + index * size, size};
  }

  static void ExpectPicked(const Tensor& result, const Tensor& input, const Layout& layout) {
    ASSERT_EQ(result.shape(), layout.shape());
    for (int64_t i = 0; i < result.num_elements(); ++i) {
      int64_t source = layout.offset();
      int64_t rest = i;
      for (int axis = result.rank() - 1; axis >= 0; rest /= result.dim(axis--)) {
        source += rest % result.dim(axis) * layout.stride(axis);
      }
      ASSERT_EQ(Element(result, i), Element(input, source)) << result.shape().ToString();
    }
  }

  std::mt19937 random_{7};  // NOLINT(bugprone-random-generator-seed)
  KernelTester tester_{[](OpRegistry&) {}};
  Context context_{tester_.step(), tester_.device(), {}, {}, {}};
};

TEST_F(LayoutTest, ExtractAgreesWithAPlainLoop) {
  for (const DataType dtype : {DataType::kUint8, DataType::kHalf, DataType::kFloat,
                               DataType::kInt64, DataType::kComplex128, DataType::kString}) {
    for (int trial = 0; trial < 100; ++trial) {
      Shape shape;
      for (int64_t rank = Random(5); rank > 0; --rank) {
        shape.Append(1 + Random(shape.num_elements() < 60 && Random(2) == 0 ? 70 : 4));
      }
      const Tensor input = RandomTensor(dtype, shape);
      const Layout layout = RandomLayout(shape);
      if (layout.shape().num_elements() > 20'000) continue;
      ASSERT_OK_AND_ASSIGN(const Tensor result, Extract(context_, input, layout));
      ExpectPicked(result, input, layout);
    }
  }
}

TEST_F(LayoutTest, CopiesLargeEnoughToBeSharedOutLoseNoTile) {
  const Tensor input = RandomTensor(DataType::kInt64, {3, 13, 5001});
  for (const Layout& layout :
       {Layout(input.shape()).Permute({0, 2, 1}), Layout(input.shape()).Slice(2, 1, 5000)}) {
    ASSERT_OK_AND_ASSIGN(const Tensor result, Extract(context_, input, layout));
    ExpectPicked(result, input, layout);
  }
}

TEST_F(LayoutTest, TransposesRowsThatAreAPowerOfTwoApart) {
  for (const DataType dtype :
       {DataType::kUint8, DataType::kHalf, DataType::kFloat, DataType::kInt64}) {
    const Tensor input = RandomTensor(dtype, {37, 1024});
    const Layout layout = Layout(input.shape()).Slice(1, 3, 70).Permute({1, 0});
    ASSERT_OK_AND_ASSIGN(const Tensor result, Extract(context_, input, layout));
    ExpectPicked(result, input, layout);
  }
}

TEST_F(LayoutTest, OnlyALargeContiguousPieceIsAView) {
  const auto is_view = [&](int axis, int64_t count) {
    const Tensor input = Tensor::Zeros(DataType::kFloat, {1000, 100}).value();
    return !Extract(context_, input, Layout(input.shape()).Slice(axis, 1, count))->IsSoleOwner();
  };
  EXPECT_TRUE(is_view(0, 500));
  EXPECT_FALSE(is_view(0, 2));
  EXPECT_FALSE(is_view(1, 50));
}

TEST_F(LayoutTest, BroadcastsOnlyAxesOfOne) {
  EXPECT_EQ(BroadcastLayout({3, 1}, {2, 3, 4})->shape(), (Shape{2, 3, 4}));
  EXPECT_ERROR(BroadcastLayout({3}, {3, 4}), kInvalidArgument,
               "broadcast tensor of shape [3] to [3,4]");
  EXPECT_ERROR(BroadcastLayout({1, 1}, {4}), kInvalidArgument, "Unable to broadcast");
  EXPECT_ERROR(BroadcastLayout({1}, {-4}), kInvalidArgument, "Unable to broadcast");
}

}  // namespace
}  // namespace tensord
