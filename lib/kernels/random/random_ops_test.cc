#include "tensord/lib/kernels/random/random_ops.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/lib/framework/kernel_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

Tensor Ints(const std::vector<int32_t>& values) { return Tensor::Vector<int32_t>(values); }

TEST(RandomOps, ShardsContinueOneStream) {
  KernelTester tester(RegisterRandomOps);
  ThreadPool one_thread(1);
  ThreadPool* const two_threads = tester.step().pool;
  for (const char* op :
       {"StatelessRandomUniform", "StatelessRandomNormal", "StatelessTruncatedNormal"}) {
    tester.step().pool = two_threads;
    ASSERT_OK_AND_ASSIGN(const Tensor sharded, tester.RunOne(op, {Ints({300'001}), Ints({1, 2})}));
    tester.step().pool = &one_thread;
    ASSERT_OK_AND_ASSIGN(const Tensor serial, tester.RunOne(op, {Ints({300'001}), Ints({1, 2})}));
    EXPECT_EQ(ValuesOf<float>(sharded), ValuesOf<float>(serial)) << op;
  }
}

TEST(RandomOps, OnlySeedsOfZeroStartAtRandom) {
  KernelTester tester(RegisterRandomOps);
  const auto draw = [&](const char* seed) {
    return ValuesOf<double>(
        *tester.RunOne("RandomUniform", {Ints({4})}, {{"dtype", "DT_DOUBLE"}, {"seed2", seed}}));
  };
  EXPECT_EQ(draw("1"), draw("1"));
  EXPECT_NE(draw("0"), draw("0"));
}

TEST(RandomOps, MultinomialNeverDrawsAnImpossibleClass) {
  KernelTester tester(RegisterRandomOps);
  const Tensor logits = MakeTensor<float>({1, 3}, {0, -std::numeric_limits<float>::infinity(), 0});
  ASSERT_OK_AND_ASSIGN(
      const Tensor samples,
      tester.RunOne("Multinomial", {logits, Tensor::Scalar(1000)}, {{"seed", "1"}}));
  const std::vector<int64_t> classes = ValuesOf<int64_t>(samples);
  EXPECT_EQ(std::count(classes.begin(), classes.end(), 1), 0);
  EXPECT_NEAR(std::count(classes.begin(), classes.end(), 2), 500, 50);
}

// Stock never returns from these.
TEST(RandomOps, RejectionEndsForParametersThatNoSampleFits) {
  KernelTester tester(RegisterRandomOps);
  const float nan = std::numeric_limits<float>::quiet_NaN();
  const Tensor rates = Tensor::Vector<float>({nan, 1e30F});
  ASSERT_OK_AND_ASSIGN(
      Tensor samples, tester.RunOne("RandomPoissonV2", {Ints({}), rates}, {{"dtype", "DT_INT32"}}));
  EXPECT_EQ(ValuesOf<int32_t>(samples),
            (std::vector<int32_t>{0, std::numeric_limits<int32_t>::max()}));
  ASSERT_OK_AND_ASSIGN(
      samples, tester.RunOne("StatelessRandomBinomial",
                             {Ints({}), Ints({1, 2}), Tensor::Scalar(nan), Tensor::Scalar(0.5F)},
                             {{"dtype", "DT_FLOAT"}}));
  EXPECT_TRUE(std::isnan(samples.scalar<float>()));
  EXPECT_ERROR(tester.Run("FixedUnigramCandidateSampler", {MakeTensor<int64_t>({1, 1}, {0})},
                          {{"num_true", "1"},
                           {"num_sampled", "3"},
                           {"unique", "true"},
                           {"range_max", "3"},
                           {"unigrams", "[1, 0, 1]"}}),
               kInvalidArgument, "range is too small");
}

TEST(RandomOps, RefusesBadArguments) {
  KernelTester tester(RegisterRandomOps);
  EXPECT_ERROR(tester.Run("StatelessRandomNormal", {Ints({2}), Ints({1})}), kInvalidArgument,
               "seed");
  EXPECT_ERROR(tester.Run("StatelessRandomNormal", {Ints({-2}), Ints({1, 2})}), kInvalidArgument,
               "negative");
  EXPECT_ERROR(tester.Run("RandomUniformInt", {Ints({2}), Tensor::Scalar(3), Tensor::Scalar(3)}),
               kInvalidArgument, "minval < maxval");
}

}  // namespace
}  // namespace tensord
