#include "tensord/lib/kernels/collective/collective_ops.h"

#include <cstdint>
#include <utility>

#include "gtest/gtest.h"
#include "tensord/lib/framework/collectives.h"
#include "tensord/lib/framework/kernel_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

class CollectiveOps : public testing::Test, public Collectives {
 protected:
  CollectiveOps() { tester_.step().collectives = this; }

  void Run(const Context& /*context*/, Collective collective, DoneWith<Tensor> done) override {
    seen_ = std::move(collective);
    done(Tensor::Zeros(seen_.dtype, seen_.shape));
  }

  KernelTester tester_{RegisterCollectiveOps};
  Collective seen_;
  const Tensor one_ = Tensor::Scalar(1);
  const Tensor two_ = Tensor::Scalar(2);
  const Tensor three_ = Tensor::Scalar(3);
};

TEST_F(CollectiveOps, V1TakesItsKeysFromAttrs) {
  ASSERT_OK(tester_.Run("CollectiveReduce", {Tensor::Vector<float>({1, 2})},
                        {{"group_size", "3"},
                         {"group_key", "4"},
                         {"instance_key", "5"},
                         {"merge_op", "'Max'"},
                         {"final_op", "'Div'"},
                         {"subdiv_offsets", "[0]"},
                         {"timeout_seconds", "1.5"}}));
  EXPECT_EQ(seen_.group_size, 3);
  EXPECT_EQ(seen_.group_key, 4);
  EXPECT_EQ(seen_.instance_key, 5);
  EXPECT_EQ(seen_.merge, Collective::Merge::kMax);
  EXPECT_TRUE(seen_.divides);
  EXPECT_EQ(seen_.timeout, absl::Milliseconds(1500));
}

TEST_F(CollectiveOps, V2TakesItsKeysAndShapeFromInputs) {
  ASSERT_OK(tester_.Run("CollectiveBcastRecvV2",
                        {three_, two_, one_, Tensor::Vector<int64_t>({4, 5})}, {{"T", "DT_BOOL"}}));
  EXPECT_EQ(seen_.kind, Collective::Kind::kBroadcast);
  EXPECT_EQ(seen_.group_size, 3);
  EXPECT_EQ(seen_.group_key, 2);
  EXPECT_EQ(seen_.shape, Shape({4, 5}));
  EXPECT_FALSE(seen_.input.has_value());
}

TEST_F(CollectiveOps, RefusesBadInputBeforeJoining) {
  EXPECT_ERROR(tester_.Run("CollectiveBcastSendV2", {one_, Tensor::Scalar(0), one_, one_}),
               kInvalidArgument, "group_size must be positive");
  EXPECT_ERROR(tester_.Run("CollectiveBcastRecvV2",
                           {one_, one_, one_, Tensor::Vector<int32_t>({-2})}, {{"T", "DT_BOOL"}}),
               kInvalidArgument, "[-2]");
  EXPECT_ERROR(tester_.Run("CollectiveGatherV2", {one_, one_, one_, one_}), kInvalidArgument,
               "rank > 0");
  EXPECT_EQ(seen_.group_size, 0);
}

}  // namespace
}  // namespace tensord
