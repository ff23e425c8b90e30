#include "tensord/runtime/master/collective_steps.h"

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/testing/fake_cluster.h"

namespace tensord {
namespace {

class CollectiveStepsTest : public testing::Test {
 protected:
  CollectiveStepsTest() {
    session_.workers = cluster_.workers;
    session_.config.mutable_experimental()->set_collective_group_leader("/job:ps/task:0");
  }
  Later<> Join(const Cancellation& cancellation = {}) {
    Later<> joined;
    JoinStepSequence(session_, 3, cancellation, joined.callback());
    return joined;
  }

  FakeCluster cluster_;
  const MasterOptions options_;
  StepSequences sequences_;
  SessionCore session_{cluster_.env, options_, sequences_};
  const tensorflow::GetStepSequenceResponse answer_ = FromText<tensorflow::GetStepSequenceResponse>(
      "step_sequence { graph_key: 3 next_step_id: 100 }");
};

TEST_F(CollectiveStepsTest, AsksTheLeaderUntilItAnswersAndThenCountsAlone) {
  cluster_.ps->on.GetStepSequence.Gives(Unavailable("not up"));
  const auto first = Join();
  cluster_.ps->on.GetStepSequence.Gives(answer_);
  EXPECT_OK(first.get());
  EXPECT_EQ(sequences_.Peek(3), 100);
  const size_t asked = cluster_.ps->on.GetStepSequence.requests().size();
  EXPECT_OK(Join().get());
  EXPECT_EQ(cluster_.ps->on.GetStepSequence.requests().size(), asked);
}

TEST_F(CollectiveStepsTest, CancellingEndsThePauseBetweenTries) {
  cluster_.ps->on.GetStepSequence.Gives(Unavailable("not up"));
  const Cancellation cancellation;
  const auto joined = Join(cancellation);
  cancellation.Cancel(Cancelled("left"));
  EXPECT_ERROR(joined.get(), kCancelled, "left");
}

TEST_F(CollectiveStepsTest, WithNoneNamedTheFirstTensordTaskLeads) {
  session_.config.Clear();
  session_.tasks = {{TaskName("z", 0), nullptr, true},
                    {TaskName("a", 0), nullptr, false},
                    {kPsTask, cluster_.ps, true}};
  cluster_.ps->on.GetStepSequence.Gives(answer_);
  EXPECT_OK(Join().get());
  EXPECT_EQ(sequences_.Peek(3), 100);
}

}  // namespace
}  // namespace tensord
