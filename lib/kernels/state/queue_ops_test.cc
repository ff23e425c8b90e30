#include "tensord/lib/kernels/state/queue_ops.h"

#include <cstdint>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/lib/framework/kernel_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

using testing::ElementsAre;

class QueueOps : public testing::Test {
 protected:
  absl::StatusOr<Tensor> Make(const char* op, KernelTester::AttrTexts attrs) {
    attrs.insert({{"component_types", "[DT_INT32]"}, {"shared_name", "'q'"}});
    return tester_.RunOne(op, {}, attrs);
  }
  absl::StatusOr<Tensor> DequeueMany(const Tensor& queue, int32_t count,
                                     const char* types = "[DT_INT32]") {
    return tester_.RunOne("QueueDequeueManyV2", {queue, Tensor::Scalar(count)},
                          {{"component_types", types}});
  }

  KernelTester tester_{RegisterQueueOps};
};

TEST_F(QueueOps, AnUnnamedQueueGoesWithItsKernel) {
  ASSERT_OK_AND_ASSIGN(const Tensor queue, Make("FIFOQueueV2", {{"shared_name", "''"}}));
  EXPECT_ERROR(tester_.Run("QueueSizeV2", {queue}), kNotFound, "does not exist");
}

TEST_F(QueueOps, NodesThatShareAQueueMustAgree) {
  ASSERT_OK(Make("FIFOQueueV2", {{"capacity", "3"}}));
  EXPECT_OK(Make("FIFOQueueV2", {{"capacity", "3"}}));
  EXPECT_ERROR(Make("FIFOQueueV2", {{"capacity", "4"}}), kInvalidArgument, "'q' has capacity 3");
  EXPECT_ERROR(Make("RandomShuffleQueueV2", {{"capacity", "3"}}), kInvalidArgument, "FIFOQueue");
}

TEST_F(QueueOps, PadsEachUnknownDimensionToTheLongest) {
  ASSERT_OK_AND_ASSIGN(const Tensor queue, Make("PaddingFIFOQueueV2",
                                                {{"shapes", "[<dim <size: -1> dim <size: -1>>]"}}));
  ASSERT_OK(tester_.Run("QueueEnqueueV2", {queue, MakeTensor<int32_t>({2, 1}, {1, 2})}));
  ASSERT_OK(tester_.Run("QueueEnqueueManyV2", {queue, MakeTensor<int32_t>({1, 1, 2}, {3, 4})}));
  ASSERT_OK_AND_ASSIGN(const Tensor batch, DequeueMany(queue, 2));
  EXPECT_EQ(batch.shape(), Shape({2, 2, 2}));
  EXPECT_THAT(ValuesOf<int32_t>(batch), ElementsAre(1, 0, 2, 0, 3, 4, 0, 0));
}

TEST_F(QueueOps, RefusesWhatDoesNotFitTheQueue) {
  ASSERT_OK_AND_ASSIGN(const Tensor queue, Make("FIFOQueueV2", {{"shapes", "[<dim <size: 0>>]"}}));
  const auto enqueue = [&](const char* op, const Tensor& value) {
    return tester_.Run(op, {queue, value});
  };
  EXPECT_ERROR(enqueue("QueueEnqueueV2", Tensor::Scalar(1.0F)), kInvalidArgument, "Type mismatch");
  EXPECT_ERROR(enqueue("QueueEnqueueV2", Tensor::Scalar(1)), kInvalidArgument, "Shape mismatch");
  EXPECT_ERROR(enqueue("QueueEnqueueManyV2", Tensor::Scalar(1)), kInvalidArgument, "0th dimension");
  EXPECT_ERROR(enqueue("QueueEnqueueManyV2", MakeTensor<int32_t>({int64_t{1} << 50, 0}, {})),
               kResourceExhausted, "OOM");
  EXPECT_ERROR(DequeueMany(queue, -1), kInvalidArgument, "-1 < 0");
  EXPECT_ERROR(DequeueMany(queue, 1, "[DT_FLOAT]"), kInvalidArgument, "holds [int32]");
}

}  // namespace
}  // namespace tensord
