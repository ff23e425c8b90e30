#include "tensord/runtime/rendezvous/rendezvous_mgr.h"

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/testing/fake_cluster.h"

namespace tensord {
namespace {

const TensorKey kKey{1, {}};
const int kSession = 0;
const int kOtherSession = 0;
const int kPeer = 0;

TEST(RendezvousMgr, AReaderMayComeBeforeOrAfterTheStep) {
  RendezvousMgr steps;
  LaterOr<Tensor> early;
  LaterOr<Tensor> late;
  steps.Recv(5, kKey, &kPeer, early.callback());
  const auto table = steps.Begin(5, &kSession);
  ASSERT_OK(table->Send(kKey, Tensor::Scalar(1)));
  ASSERT_OK(table->Send({2, {}}, Tensor::Scalar(2)));
  EXPECT_FALSE(steps.End(5, *table, /*may_clean_up=*/true));
  steps.Recv(5, {2, {}}, &kPeer, late.callback());
  EXPECT_EQ(early.get()->scalar<int>(), 1);
  EXPECT_EQ(late.get()->scalar<int>(), 2);
  steps.Cleanup(5);
  EXPECT_EQ(steps.num_steps(), 0);
}

TEST(RendezvousMgr, OnlyAnEmptyStepThatSucceededCleansItselfUp) {
  RendezvousMgr steps;
  EXPECT_TRUE(steps.End(1, *steps.Begin(1, &kSession), /*may_clean_up=*/true));
  EXPECT_FALSE(steps.End(2, *steps.Begin(2, &kSession), /*may_clean_up=*/false));
  const auto failed = steps.Begin(3, &kSession);
  failed->cancellation().Cancel(Internal("broken"));
  EXPECT_FALSE(steps.End(3, *failed, /*may_clean_up=*/true));
  EXPECT_EQ(steps.num_steps(), 2);
}

TEST(RendezvousMgr, AStepThatNeverRunsLeavesNothing) {
  RendezvousMgr steps;
  LaterOr<Tensor> cleaned;
  LaterOr<Tensor> withdrawn;
  steps.Recv(1, kKey, &kPeer, cleaned.callback());
  steps.Recv(2, kKey, &kPeer, withdrawn.callback());
  steps.Cleanup(1);
  steps.WithdrawFromAllSteps(&kPeer);
  EXPECT_EQ(cleaned.get().status(), AsDerived(Aborted("Cleanup 1")));
  EXPECT_ERROR(withdrawn.get(), kCancelled, "");
  EXPECT_EQ(steps.num_steps(), 0);
}

TEST(RendezvousMgr, KeepsOnlySoManyStepsThatNoMasterCleansUp) {
  RendezvousMgr steps(/*max_ended_steps=*/2);
  const auto running = steps.Begin(100, &kSession);
  for (StepId id = 0; id < 10; ++id) steps.End(id, *steps.Begin(id, &kSession), false);
  EXPECT_EQ(steps.num_steps(), 3);
  EXPECT_OK(running->cancellation().status());
}

TEST(RendezvousMgr, AStepThatTwoSessionsShareLastsUntilBothAreDone) {
  RendezvousMgr steps;
  const auto table = steps.Begin(1, &kSession);
  steps.End(1, *steps.Begin(1, &kOtherSession), /*may_clean_up=*/true);
  steps.Cleanup(1);
  EXPECT_OK(table->cancellation().status());
  steps.Cleanup(1);
  EXPECT_ERROR(table->cancellation().status(), kAborted, "Cleanup 1");
}

TEST(RendezvousMgr, AbortsTheStepsOfOneSession) {
  RendezvousMgr steps;
  const auto doomed = steps.Begin(1, &kSession);
  const auto spared = steps.Begin(2, &kOtherSession);
  steps.Abort(&kSession, Aborted("gone"));
  EXPECT_ERROR(doomed->cancellation().status(), kAborted, "gone");
  EXPECT_OK(spared->cancellation().status());
}

TEST(RendezvousMgr, AReaderThatCleanupHasOvertakenFailsUntilTheIdBeginsAgain) {
  RendezvousMgr steps(/*max_ended_steps=*/2);
  for (const StepId id : {1, 2, 3}) steps.Cleanup(id);
  LaterOr<Tensor> late;
  steps.Recv(3, kKey, &kPeer, late.callback());
  EXPECT_EQ(late.get().status(), AsDerived(Aborted("Cleanup 3")));
  EXPECT_EQ(steps.num_steps(), 0);
  EXPECT_OK(steps.CheckNotCleanedUp(1));  // Forgotten.
  steps.Begin(3, &kSession);
  EXPECT_OK(steps.CheckNotCleanedUp(3));
}

TEST(RendezvousMgr, WhileIdsAreSharedACleanupSparesTheReadersOfTheNextStep) {
  RendezvousMgr steps;
  steps.Cleanup(1);
  const auto sharing = steps.ExpectSharedIds();
  const int graph = 0;
  LaterOr<Tensor> before;
  LaterOr<Tensor> after;
  steps.Recv(1, kKey, &kPeer, before.callback());
  const auto first = steps.Begin(1, &kSession, &graph);
  ASSERT_OK(first->Send({2, {}}, Tensor::Scalar(-1)));
  steps.End(1, *first, /*may_clean_up=*/false);
  steps.Cleanup(1);
  steps.Recv(1, {2, {}}, &kPeer, after.callback());

  const auto second = steps.Begin(1, &kOtherSession, &graph);
  for (const int edge : {1, 2}) ASSERT_OK(second->Send({EdgeId(edge), {}}, Tensor::Scalar(edge)));
  EXPECT_EQ(before.get().value().scalar<int>(), 1);
  EXPECT_EQ(after.get().value().scalar<int>(), 2);
  steps.End(1, *second, /*may_clean_up=*/false);
  steps.Cleanup(1);
  EXPECT_EQ(steps.num_steps(), 0);
  EXPECT_OK(steps.CheckNotCleanedUp(1));
}

}  // namespace
}  // namespace tensord
