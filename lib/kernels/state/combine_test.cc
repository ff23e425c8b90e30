#include "tensord/lib/kernels/state/combine.h"

#include <cstdint>
#include <limits>
#include <string>
#include <utility>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

template <typename T>
absl::StatusOr<T> Combined(Combiner combiner, T a, const T& b) {
  ThreadPool pool(1);
  T result = {};
  RETURN_IF_ERROR(Combine(pool, combiner, &a, Tensor::Scalar(b), &result, AllElements(1)));
  return result;
}

TEST(Combine, AppliesEachCombinerToIntegersAndFloats) {
  const std::pair<Combiner, int> cases[] = {
      {Combiner::kAssign, -3}, {Combiner::kAdd, 9},  {Combiner::kSub, 15}, {Combiner::kMul, -36},
      {Combiner::kDiv, -4},    {Combiner::kMin, -3}, {Combiner::kMax, 12}};
  for (const auto& [combiner, want] : cases) {
    EXPECT_EQ(Combined<int16_t>(combiner, 12, -3).value(), want);
    EXPECT_EQ(Combined<float>(combiner, 12, -3).value(), want);
  }
}

TEST(Combine, IntegersWrapAround) {
  constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
  EXPECT_EQ(Combined<int64_t>(Combiner::kSub, kLowest, 1).value(), ~kLowest);
  EXPECT_EQ(Combined<int64_t>(Combiner::kDiv, kLowest, -1).value(), kLowest);
  EXPECT_EQ(Combined<uint8_t>(Combiner::kDiv, 254, 255).value(), 0);
}

TEST(Combine, RefusesWhatHasNoResult) {
  EXPECT_ERROR(Combined<int32_t>(Combiner::kDiv, 1, 0), kInvalidArgument, "must not contain 0");
  EXPECT_FALSE(Combined<Complex64>(Combiner::kMin, 1, 2).ok());
  EXPECT_FALSE(Combined<std::string>(Combiner::kAdd, "a", "b").ok());
}

TEST(Combine, AssignsObjects) {
  EXPECT_EQ(Combined<std::string>(Combiner::kAssign, "a", "b").value(), "b");
}

}  // namespace
}  // namespace tensord
