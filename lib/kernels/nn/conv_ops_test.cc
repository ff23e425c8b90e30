#include "tensord/lib/kernels/nn/conv_ops.h"

#include <random>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "tensord/lib/kernels/nn/float_testing.h"

namespace tensord {
namespace {

using AttrTexts = KernelTester::AttrTexts;

AttrTexts Valid() { return {{"strides", "[1,1,1,1]"}, {"padding", "'VALID'"}}; }

TEST(ConvOps, CorrelatesTheFilterWithEachWindow) {
  KernelTester tester(RegisterConvOps);
  ASSERT_OK_AND_ASSIGN(const Tensor y,
                       tester.RunOne("Conv2D",
                                     {MakeTensor<float>({1, 2, 3, 1}, {1, 2, 3, 4, 5, 6}),
                                      MakeTensor<float>({2, 2, 1, 1}, {1000, 100, 10, 1})},
                                     Valid()));
  EXPECT_EQ(ValuesOf<float>(y), (std::vector<float>{1245, 2356}));
}

TEST(ConvOps, OneDnnAgreesWithTheDefinitionOnRandomGeometries) {
  KernelTester tester(RegisterConvOps);
  std::mt19937 random(1);
  const auto upto = [&](int64_t most) { return 1 + static_cast<int64_t>(random() % most); };
  for (int round = 0; round < 150; ++round) {
    const int64_t groups = round % 3 == 0 ? upto(17) : 1;
    const int64_t most_channels = round % 6 == 0 ? 1 : 20;
    const Shape kernel = {upto(4), upto(4), upto(most_channels), groups * upto(most_channels)};
    const Shape image = {upto(3), 6 + upto(8), 6 + upto(8), groups * kernel[2]};
    AttrTexts attrs = {{"strides", absl::StrCat("[1,", upto(3), ",", upto(3), ",1]")},
                       {"dilations", absl::StrCat("[1,", upto(2), ",", upto(2), ",1]")},
                       {"padding", round % 2 == 0 ? "'SAME'" : "'VALID'"}};
    if (round % 5 == 0) {
      attrs["padding"] = "'EXPLICIT'";
      attrs["explicit_paddings"] = absl::StrCat("[0,0,", upto(3), ",0,1,", upto(3), ",0,0]");
    }
    SCOPED_TRACE(absl::StrCat("round ", round, ": ", image, " * ", kernel));
    const Tensor x = WholeFloats(image);
    const Tensor filter = WholeFloats(kernel);
    const Tensor dy = WholeFloats(ExpectSameAsDouble(tester, "Conv2D", {x, filter}, attrs).shape());
    ExpectSameAsDouble(tester, "Conv2DBackpropInput", {SizesOf(image), filter, dy}, attrs);
    ExpectSameAsDouble(tester, "Conv2DBackpropFilter", {x, SizesOf(kernel), dy}, attrs);
  }
}

TEST(ConvOps, TheFilterGradientOfAnEmptyBatchIsZero) {
  KernelTester tester(RegisterConvOps);
  const Tensor empty = WholeFloats({0, 2, 2, 1});
  ASSERT_OK_AND_ASSIGN(
      const Tensor gradient,
      tester.RunOne("Conv2DBackpropFilter", {empty, SizesOf({1, 1, 1, 1}), empty}, Valid()));
  EXPECT_EQ(ValuesOf<float>(gradient), std::vector<float>{0});
}

TEST(ConvOps, RefusesShapesThatDisagree) {
  KernelTester tester(RegisterConvOps);
  const Tensor x = WholeFloats({1, 4, 4, 3});
  const Tensor filter = WholeFloats({2, 2, 3, 3});
  EXPECT_ERROR(tester.Run("Conv2D", {WholeFloats({4}), filter}, Valid()), kInvalidArgument,
               "4-dimensional");
  EXPECT_ERROR(tester.Run("Conv2D", {x, WholeFloats({})}, Valid()), kInvalidArgument,
               "4-dimensional");
  EXPECT_ERROR(tester.Run("Conv2D", {x, WholeFloats({2, 2, 2, 3})}, Valid()), kInvalidArgument,
               "depth");
  EXPECT_ERROR(tester.Run("Conv2D", {x, WholeFloats({6, 6, 3, 3})}, Valid()), kInvalidArgument,
               "negative");
  EXPECT_ERROR(tester.Run("Conv2DBackpropInput", {SizesOf(x.shape()), filter, x}, Valid()),
               kInvalidArgument, "out_backprop");
  EXPECT_ERROR(tester.Run("Conv2DBackpropFilter", {x, SizesOf({1, -1, 3, 3}), x}, Valid()),
               kInvalidArgument, "negative");
}

TEST(ConvOps, TakesTheLargestStridesAndDilations) {
  KernelTester tester(RegisterConvOps);
  const char* const largest = "[1,2147483647,2147483647,1]";
  ExpectSameAsDouble(tester, "Conv2D", {WholeFloats({1, 4, 4, 3}), WholeFloats({3, 3, 3, 2})},
                     {{"strides", largest}, {"dilations", largest}, {"padding", "'SAME'"}});
}

}  // namespace
}  // namespace tensord
