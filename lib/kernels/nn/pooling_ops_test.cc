#include "tensord/lib/kernels/nn/pooling_ops.h"

#include <limits>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/lib/kernels/nn/float_testing.h"

namespace tensord {
namespace {

KernelTester::AttrTexts Same(const char* sizes, const char* strides) {
  return {{"ksize", sizes}, {"strides", strides}, {"padding", "'SAME'"}};
}

TEST(PoolingOps, TheFirstOfEqualMaximaGetsTheGradient) {
  KernelTester tester(RegisterPoolingOps);
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  const Tensor x = MakeTensor<float>({1, 1, 9, 1}, {0, 2, 2, kNan, 1, 1, kNan, kNan, kNan});
  const Tensor dy = MakeTensor<float>({1, 1, 3, 1}, {5, 6, 7});
  ASSERT_OK_AND_ASSIGN(const Tensor dx,
                       tester.RunOne("MaxPoolGrad", {x, dy, dy}, Same("[1,1,3,1]", "[1,1,3,1]")));
  EXPECT_EQ(ValuesOf<float>(dx), (std::vector<float>{0, 5, 0, 0, 6, 0, 7, 0, 0}));
}

TEST(PoolingOps, AnAverageLeavesOutThePadding) {
  KernelTester tester(RegisterPoolingOps);
  ASSERT_OK_AND_ASSIGN(const Tensor y,
                       tester.RunOne("AvgPool", {MakeTensor<float>({1, 1, 4, 1}, {2, 4, 6, 8})},
                                     Same("[1,2147483647,3,1]", "[1,1,1,1]")));
  EXPECT_EQ(ValuesOf<float>(y), (std::vector<float>{3, 4, 6, 7}));
}

TEST(PoolingOps, VectorsOfAnyWidthAgree) {
  KernelTester tester(RegisterPoolingOps);
  for (const int64_t channels : {0, 1, 7, 8, 15, 16, 17, 33}) {
    const auto attrs = Same("[1,2,2,1]", channels % 2 == 0 ? "[1,2,1,1]" : "[1,2,2,1]");
    SCOPED_TRACE(channels);
    const Tensor x = WholeFloats({3, 61, 70, channels});
    const Tensor y = ExpectSameAsDouble(tester, "MaxPool", {x}, attrs);
    ExpectSameAsDouble(tester, "AvgPool", {x}, attrs);
    ExpectSameAsDouble(tester, "MaxPoolGrad", {x, y, WholeFloats(y.shape())}, attrs);
    ExpectSameAsDouble(tester, "AvgPoolGrad", {SizesOf(x.shape()), y}, attrs);
  }
}

TEST(PoolingOps, RefusesAGradientOfTheWrongShape) {
  KernelTester tester(RegisterPoolingOps);
  const auto attrs = Same("[1,2,2,1]", "[1,2,2,1]");
  const Tensor x = WholeFloats({1, 4, 4, 1});
  EXPECT_ERROR(tester.Run("MaxPoolGrad", {x, x, x}, attrs), kInvalidArgument,
               "Expected orig_output shape to be [1,2,2,1]");
  EXPECT_ERROR(tester.Run("AvgPoolGrad", {SizesOf({1, -4, 4, 1}), x}, attrs), kInvalidArgument, "");
}

}  // namespace
}  // namespace tensord
