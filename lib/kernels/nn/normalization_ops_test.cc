#include "tensord/lib/kernels/nn/normalization_ops.h"

#include <vector>

#include "gtest/gtest.h"
#include "tensord/lib/framework/kernel_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

Tensor Floats(const std::vector<float>& values) { return Tensor::Vector<float>(values); }

void ExpectNear(const Tensor& actual, const std::vector<float>& expected) {
  ASSERT_EQ(actual.num_elements(), expected.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_NEAR(actual.data<float>()[i], expected[i], 1e-2) << i;
  }
}

TEST(NormalizationOps, TrainingMovesTheRunningMomentsTowardTheBatch) {
  KernelTester tester(RegisterNormalizationOps);
  ASSERT_OK_AND_ASSIGN(const std::vector<Tensor> outputs,
                       tester.Run("FusedBatchNorm",
                                  {MakeTensor<float>({2, 1, 1, 1}, {1, 5}), Floats({2}),
                                   Floats({10}), Floats({7}), Floats({2})},
                                  {{"exponential_avg_factor", "0.5"}}));
  ExpectNear(outputs[0], {8, 12});
  ExpectNear(outputs[1], {5});
  ExpectNear(outputs[2], {5});
  ExpectNear(outputs[3], {3});
  ExpectNear(outputs[4], {4});
}

TEST(NormalizationOps, LayerAndInstanceFormsDifferInTheirAxes) {
  KernelTester tester(RegisterNormalizationOps);
  const std::vector<Tensor> inputs = {MakeTensor<float>({1, 2, 1, 2}, {0, 2, 8, 4}), Floats({1, 2}),
                                      Floats({10, 20})};
  ASSERT_OK_AND_ASSIGN(Tensor y, tester.RunOne("_MklLayerNorm", inputs));
  ExpectNear(y, {9, 22, 11, 18});
  ASSERT_OK_AND_ASSIGN(
      y, tester.RunOne("_MklFusedInstanceNorm", inputs, {{"reduction_axes", "[1,2]"}}));
  ExpectNear(y, {9, 18, 11, 22});
  ASSERT_OK_AND_ASSIGN(
      y, tester.RunOne("_MklFusedInstanceNorm", inputs, {{"reduction_axes", "[2,3]"}}));
  ExpectNear(y, {9, 11, 22, 18});
}

TEST(NormalizationOps, InferenceNeedsAMomentForEachChannel) {
  KernelTester tester(RegisterNormalizationOps);
  EXPECT_ERROR(tester.Run("FusedBatchNorm",
                          {MakeTensor<float>({1, 1, 1, 1}, {1}), Floats({1}), Floats({1}),
                           Floats({}), Floats({})},
                          {{"is_training", "false"}}),
               kInvalidArgument, "each of 1 channels");
}

}  // namespace
}  // namespace tensord
