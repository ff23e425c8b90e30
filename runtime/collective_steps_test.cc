#include "tensord/runtime/collective_steps.h"

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/fake_cluster.h"

namespace tensord {
namespace {

class CollectiveStepsTest : public testing::Test {
 protected:
  CollectiveStepsTest() {
    session_.workers = cluster_.workers;
    session_.config.mutable_experimental()->set_collective_group_leader("/job:ps/task:0");
  }
  LaterOr<StepId> Take(const Cancellation& cancellation = {}) {
    LaterOr<StepId> id;
    TakeCollectiveStepId(session_, 3, cancellation, id.callback());
    return id;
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
  const auto first = Take();
  cluster_.ps->on.GetStepSequence.Gives(answer_);
  EXPECT_EQ(first.get().value(), 100);
  sequences_.Retire(3, 100, /*succeeded=*/true);
  const size_t asked = cluster_.ps->on.GetStepSequence.requests().size();
  EXPECT_EQ(Take().get().value(), 101);
  EXPECT_EQ(cluster_.ps->on.GetStepSequence.requests().size(), asked);
}

TEST_F(CollectiveStepsTest, CancellingEndsThePauseBetweenTries) {
  cluster_.ps->on.GetStepSequence.Gives(Unavailable("not up"));
  const Cancellation cancellation;
  const auto id = Take(cancellation);
  cancellation.Cancel(Cancelled("left"));
  EXPECT_ERROR(id.get(), kCancelled, "left");
}

TEST_F(CollectiveStepsTest, WithNoneNamedTheFirstTensordTaskLeads) {
  session_.config.Clear();
  session_.tasks = {{TaskName("z", 0), nullptr, true},
                    {TaskName("a", 0), nullptr, false},
                    {kPsTask, cluster_.ps, true}};
  cluster_.ps->on.GetStepSequence.Gives(answer_);
  EXPECT_EQ(Take().get().value(), 100);
}

}  // namespace
}  // namespace tensord
