// The formulas are checked against stock TensorFlow in tests/interop/test_ops_state.py.
#include "tensord/lib/kernels/state/update_rules.h"

#include <array>
#include <cmath>
#include <cstdint>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/lib/kernels/math/simd_targets.h"

// After the choice of targets.
#include "hwy/targets.h"

namespace tensord {
namespace {

struct RuleCase {
  Rule rule;
  int variables;
};

constexpr RuleCase kRules[] = {{Rule::kAdd, 1},
                               {Rule::kSub, 1},
                               {Rule::kMul, 1},
                               {Rule::kDiv, 1},
                               {Rule::kMin, 1},
                               {Rule::kMax, 1},
                               {Rule::kAdadelta, 3},
                               {Rule::kAdagrad, 2},
                               {Rule::kAdagradDA, 3},
                               {Rule::kAdam, 3},
                               {Rule::kAdaMax, 3},
                               {Rule::kAddSign, 2},
                               {Rule::kAmsgrad, 4},
                               {Rule::kCenteredRMSProp, 4},
                               {Rule::kFtrl, 3},
                               {Rule::kGradientDescent, 1},
                               {Rule::kKerasMomentum, 2},
                               {Rule::kMomentum, 2},
                               {Rule::kPowerSign, 2},
                               {Rule::kProximalAdagrad, 2},
                               {Rule::kProximalGradientDescent, 1},
                               {Rule::kRMSProp, 3}};

constexpr Hyperparameters kHyper = {0.5, 0.9, 0.8, 4,    0.9, 0.99, 0.5, 0.6,
                                    0.1, 0.2, 0.3, -0.4, 3,   1,    0.7, 0.9};

// The variables after an update of the columns [1, 1 + width), which are misaligned.
template <typename T>
std::vector<double> Updated(const RuleCase& rule, int width, int columns_per_call) {
  static ThreadPool* const pool = new ThreadPool(1);
  const size_t stride = width + 2;
  std::mt19937 random(width);
  std::vector<T> memory(stride * (rule.variables + 1));
  for (T& value : memory) value = T(static_cast<float>(1 + random() % 64) / 32);
  Update update = {rule.rule, DataTypeOf<T>(), kHyper};
  for (int v = 0; v < rule.variables; ++v) update.before[v] = update.after[v] = &memory[v * stride];
  update.operand = &memory[rule.variables * stride];
  const RowOffsets row = {0, 0};
  for (int column = 1; column <= width; column += columns_per_call) {
    ApplyUpdate(*pool, update, {{&row, 1}, column, column + columns_per_call});
  }
  return {memory.begin(), memory.end()};
}

template <typename T>
void ExpectAgreesWithOneDoubleAtATime(double tolerance) {
  for (const RuleCase& rule : kRules) {
    for (const int width : {0, 1, 3, 4, 5, 8, 15, 16, 17, 33, 300}) {
      const std::vector<double> want = Updated<double>(rule, width, 1);
      const std::vector<double> got = Updated<T>(rule, width, width);
      for (size_t i = 0; i < want.size(); ++i) {
        ASSERT_NEAR(got[i], want[i], tolerance * (1 + std::abs(want[i])))
            << "rule " << static_cast<int>(rule.rule) << ", width " << width << ", at " << i;
      }
    }
  }
}

TEST(ApplyUpdate, FloatsAgreeWithDoublesOnEachInstructionSet) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    ExpectAgreesWithOneDoubleAtATime<float>(1e-5);
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(ApplyUpdate, OtherTypesAgreeWithDoubles) {
  ExpectAgreesWithOneDoubleAtATime<double>(1e-14);
  ExpectAgreesWithOneDoubleAtATime<Half>(1e-3);
  ExpectAgreesWithOneDoubleAtATime<BFloat16>(1e-2);
}

TEST(ApplyUpdate, FlushesDenormalsAndRestoresTheMode) {
  ThreadPool pool(1);
  float value = 1e-30F;
  const volatile float factor = 1e-10F;
  const float operand = factor;
  ApplyUpdate(pool, {Rule::kMul, DataType::kFloat, {}, {&value}, {&value}, &operand},
              AllElements(1));
  EXPECT_EQ(value, 0);
  EXPECT_GT(1e-30F * factor, 0);
}

}  // namespace
}  // namespace tensord
