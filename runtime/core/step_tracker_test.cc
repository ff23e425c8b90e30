#include "tensord/runtime/core/step_tracker.h"

#include <deque>
#include <numeric>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tensord {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;

void DescribeNothing(StepSnapshot& /*step*/) {}

TEST(StepTrackerTest, ListsTheTasksThatHaveNotAnswered) {
  StepTracker tracker;
  StepTracker::Entry entry(tracker, 3,
                           [](StepSnapshot& step) { step.awaited_tasks = {"a", "b", "c"}; });
  entry.has_answered(1) = true;
  EXPECT_THAT(tracker.Running().at(0).awaited_tasks, ElementsAre("a", "c"));
  entry.End(absl::OkStatus());
  EXPECT_TRUE(tracker.Running().empty());
}

TEST(StepTrackerTest, CountsOnlyEndedStepsAndKeepsFewTimes) {
  StepTracker tracker;
  for (int i = 0; i < 2000; ++i) {
    StepTracker::Entry(tracker, 0, DescribeNothing).End(absl::OkStatus());
  }
  StepTracker::Entry(tracker, 0, DescribeNothing).End(Aborted("no"));
  {
    const StepTracker::Entry never_ended(tracker, 0, DescribeNothing);
  }
  const StepTimes times = tracker.Times();
  EXPECT_THAT(times.ended,
              ElementsAre(Pair(absl::StatusCode::kOk, 2000), Pair(absl::StatusCode::kAborted, 1)));
  EXPECT_EQ(std::accumulate(times.buckets.begin(), times.buckets.end(), int64_t{0}), 2001);
  EXPECT_EQ(times.recent.size(), StepTracker::kRecentSteps);
  EXPECT_EQ(times.running, 0);
}

TEST(StepTrackerTest, ListsTheOldestOfManyButCountsAll) {
  StepTracker tracker;
  std::deque<StepTracker::Entry> entries;
  for (int i = 0; i < 300; ++i) {
    entries.emplace_back(tracker, 0, [i](StepSnapshot& step) { step.id = i; });
  }
  EXPECT_EQ(tracker.Running().back().id, StepTracker::kMaxListedSteps - 1);
  EXPECT_EQ(tracker.Times().running, 300);
}

}  // namespace
}  // namespace tensord
