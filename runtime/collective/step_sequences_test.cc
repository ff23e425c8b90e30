#include "tensord/runtime/collective/step_sequences.h"

#include "gtest/gtest.h"

namespace tensord {
namespace {

const int kGraph = 0;
const int kOtherGraph = 0;

TEST(StepSequences, AdvancesOnlyWhenAStepSucceeds) {
  StepSequences sequences;
  EXPECT_FALSE(sequences.Knows(1));
  EXPECT_EQ(sequences.Peek(1, 100), 100);
  EXPECT_EQ(sequences.Take(1, &kGraph), 100);
  EXPECT_EQ(sequences.Peek(1, 7), 100);  // A follower that asks now joins the running step.
  sequences.Retire(1, &kGraph, 100, /*succeeded=*/false);
  EXPECT_EQ(sequences.Take(1, &kGraph), 100);
  sequences.Retire(1, &kGraph, 100, /*succeeded=*/true);
  EXPECT_EQ(sequences.Take(1, &kGraph), 101);
}

TEST(StepSequences, OnlyOtherGraphsOfTheSameKeyShareARunningId) {
  StepSequences sequences;
  const StepId first = sequences.Take(1, &kGraph);
  EXPECT_EQ(sequences.Take(1, &kGraph), first + 1);
  EXPECT_EQ(sequences.Take(1, &kOtherGraph), first);
  EXPECT_NE(sequences.Take(2, &kGraph), first);
}

}  // namespace
}  // namespace tensord
