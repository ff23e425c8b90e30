#include "tensord/runtime/step_sequences.h"

#include "gtest/gtest.h"

namespace tensord {
namespace {

TEST(StepSequences, AdvancesOnlyWhenAStepSucceeds) {
  StepSequences sequences;
  EXPECT_FALSE(sequences.Knows(1));
  EXPECT_EQ(sequences.Peek(1, 100), 100);
  EXPECT_EQ(sequences.Take(1), 100);
  EXPECT_EQ(sequences.Peek(1, 7), 100);  // A follower that asks now joins the running step.
  sequences.Retire(1, 100, /*succeeded=*/false);
  EXPECT_EQ(sequences.Take(1), 100);
  sequences.Retire(1, 100, /*succeeded=*/true);
  EXPECT_EQ(sequences.Take(1), 101);
}

TEST(StepSequences, ConcurrentStepsAndOtherKeysGetOtherIds) {
  StepSequences sequences;
  const StepId first = sequences.Take(1);
  EXPECT_EQ(sequences.Take(1), first + 1);
  EXPECT_NE(sequences.Take(2), first);
}

}  // namespace
}  // namespace tensord
