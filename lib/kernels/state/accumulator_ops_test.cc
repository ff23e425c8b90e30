#include "tensord/lib/kernels/state/accumulator_ops.h"

#include <cstdint>
#include <future>
#include <memory>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/lib/framework/kernel_testing.h"
#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

using ::testing::ElementsAre;
using Outcome = absl::StatusOr<std::vector<Tensor>>;

class AccumulatorOpsTest : public testing::Test {
 protected:
  absl::Status Apply(float gradient) {
    return tester_
        .Run("ResourceAccumulatorApplyGradient",
             {handle_, Tensor::Scalar(int64_t{0}), Tensor::Scalar(gradient)})
        .status();
  }

  std::future<Outcome> StartTake(int32_t required) {
    std::promise<Outcome> taken;
    std::future<Outcome> outcome = taken.get_future();
    tester_.Start("ResourceAccumulatorTakeGradient", {handle_, Tensor::Scalar(required)},
                  {{"dtype", "DT_FLOAT"}}, [taken = std::move(taken)](Outcome result) mutable {
                    taken.set_value(std::move(result));
                  });
    return outcome;
  }

  KernelTester tester_{RegisterAccumulatorOps};
  const Tensor handle_ = tester_
                             .RunOne("ResourceConditionalAccumulator", {},
                                     {{"dtype", "DT_FLOAT"}, {"shape", "<unknown_rank: true>"}})
                             .value();
};

TEST_F(AccumulatorOpsTest, ATakeWaitsForEnoughGradients) {
  std::future<Outcome> take = StartTake(2);
  ASSERT_OK(Apply(1));
  ASSERT_OK(Apply(4));
  ASSERT_OK_AND_ASSIGN(const std::vector<Tensor> mean, take.get());
  EXPECT_THAT(ValuesOf<float>(mean[0]), ElementsAre(2.5));
}

TEST_F(AccumulatorOpsTest, ACancelledTakeTakesNothing) {
  ASSERT_OK(Apply(1));
  std::future<Outcome> cancelled = StartTake(2);
  tester_.step().cancellation.Cancel(Cancelled("closed"));
  EXPECT_ERROR(cancelled.get(), kCancelled, "TakeGrad");
  tester_.step().cancellation = Cancellation();
  ASSERT_OK(Apply(2));
  ASSERT_OK(Apply(6));
  ASSERT_OK_AND_ASSIGN(const std::vector<Tensor> mean, StartTake(1).get());
  EXPECT_THAT(ValuesOf<float>(mean[0]), ElementsAre(3));
}

TEST_F(AccumulatorOpsTest, AResetEndsAWaitingTake) {
  std::future<Outcome> take = StartTake(1);
  ResourceMgr& resources = *tester_.device().resources;
  resources.Clear(resources.default_container());
  EXPECT_ERROR(take.get(), kAborted, "deleted");
}

}  // namespace
}  // namespace tensord
