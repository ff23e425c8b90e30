#include "tensord/lib/executor/node_cost.h"

#include "gtest/gtest.h"

namespace tensord {
namespace {

constexpr int64_t kFast = NodeCost::kCheapNanos / 100;
constexpr int64_t kSlow = NodeCost::kCheapNanos * 100;

TEST(NodeCostTest, IsCheapOnlyAfterAFastRunAndNotForFarLargerInputs) {
  NodeCost cost;
  EXPECT_FALSE(cost.IsCheap(0));
  cost.RecordTimedRun(8, 8, kFast);
  EXPECT_TRUE(cost.IsCheap(800));
  EXPECT_FALSE(cost.IsCheap(8000));
}

TEST(NodeCostTest, SmallRunDoesNotUndoWhatALargeOneShowed) {
  NodeCost cost;
  cost.RecordTimedRun(1'000'000, 1, kFast);
  cost.RecordTimedRun(1, 1, kFast);
  EXPECT_TRUE(cost.IsCheap(1'000'000));
}

TEST(NodeCostTest, SlowRunCountsUntilTheNextFastOne) {
  for (const int64_t size : {0, 1, 1'000'000}) {
    NodeCost cost;
    cost.RecordTimedRun(size, 1, kFast);
    cost.RecordTimedRun(size, 1, kSlow);
    EXPECT_FALSE(cost.IsCheap(size));
    cost.RecordTimedRun(size, 1, kFast);
    EXPECT_TRUE(cost.IsCheap(size));
  }
}

TEST(NodeCostTest, SurprisinglyLargeOutputGetsTheNodeTimedAgain) {
  NodeCost cost;
  cost.RecordTimedRun(2, 10, kFast);
  cost.RecordUntimedRun(20);
  EXPECT_TRUE(cost.IsCheap(2));
  cost.RecordUntimedRun(1'000'000);
  EXPECT_FALSE(cost.IsCheap(2));
}

}  // namespace
}  // namespace tensord
