#include "tensord/runtime/rendezvous/step_table.h"

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/testing/fake_cluster.h"

namespace tensord {
namespace {

const TensorKey kKey{1, {}};
const int kPeer = 0;

class StepTableTest : public testing::Test {
 protected:
  const std::shared_ptr<StepTable> table_ = StepTable::Create();
};

TEST_F(StepTableTest, EitherSideMayComeFirstAndIterationsStayApart) {
  const TensorKey next_iteration{1, {0, 1}};
  LaterOr<Tensor> early;
  table_->Recv(kKey, early.callback());
  ASSERT_OK(table_->Send(next_iteration, Tensor::Scalar(2)));
  EXPECT_FALSE(early.ready());
  EXPECT_FALSE(table_->Take(kKey));
  ASSERT_OK(table_->Send(kKey, Tensor::Scalar(1)));
  EXPECT_EQ(early.get()->scalar<int>(), 1);
  EXPECT_EQ(table_->Take(next_iteration).value_or(Tensor::Scalar(0)).scalar<int>(), 2);
  EXPECT_TRUE(table_->empty());
}

TEST_F(StepTableTest, CancellingFailsWaitersAndTellsOtherTasksItIsAnEcho) {
  LaterOr<Tensor> own;
  LaterOr<Tensor> remote;
  DoneWith<Tensor> remote_done = remote.callback();
  table_->Recv(kKey, own.callback());
  EXPECT_FALSE(table_->TakeOrWait(kKey, &kPeer, remote_done));
  table_->cancellation().Cancel(OutOfRange("why"));
  EXPECT_EQ(own.get().status(), OutOfRange("why"));
  EXPECT_EQ(remote.get().status(), AsDerived(OutOfRange("why")));
  EXPECT_ERROR(table_->Send(kKey, Tensor()), kOutOfRange, "why");
}

TEST_F(StepTableTest, WithdrawingLeavesOtherReaders) {
  LaterOr<Tensor> own;
  DoneWith<Tensor> remote_done = [](const auto& /*value*/) { ADD_FAILURE(); };
  EXPECT_FALSE(table_->TakeOrWait(kKey, &kPeer, remote_done));
  table_->Recv(kKey, own.callback());
  EXPECT_EQ(table_->Withdraw(&kPeer, std::nullopt).size(), 1);
  ASSERT_OK(table_->Send(kKey, Tensor::Scalar(1)));
  EXPECT_OK(own.get());
}

}  // namespace
}  // namespace tensord
