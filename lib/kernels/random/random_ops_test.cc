#include "tensord/lib/kernels/random/random_ops.h"

#include <algorithm>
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
