#include "tensord/lib/kernels/state/queue.h"

#include <cstdint>
#include <future>
#include <memory>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;
using Numbers = std::vector<int32_t>;

class QueueTest : public testing::Test {
 protected:
  void Make(int64_t capacity, QueueSpec::Kind kind = QueueSpec::Kind::kFifo, int64_t reserve = 0) {
    queue_ =
        std::make_shared<Queue>("q", QueueSpec{kind, {DataType::kInt32}, {}, capacity, reserve});
  }

  static Done Fulfil(std::future<absl::Status>& future) {
    std::promise<absl::Status> promise;
    future = promise.get_future();
    return [promise = std::move(promise)](const absl::Status& status) mutable {
      promise.set_value(status);
    };
  }

  std::future<absl::Status> Put(const Numbers& numbers, const Cancellation& cancellation = {}) {
    std::vector<Tuple> tuples;
    for (const int32_t number : numbers) tuples.push_back({Tensor::Scalar(number)});
    std::future<absl::Status> future;
    queue_->Enqueue({0, &pool_, cancellation}, std::move(tuples), Fulfil(future));
    return future;
  }

  std::future<absl::Status> Close() {
    std::future<absl::Status> future;
    queue_->Close({0, &pool_}, Fulfil(future));
    return future;
  }

  std::future<absl::StatusOr<Numbers>> Take(
      int count, const Cancellation& cancellation = {},
      Queue::ShortBatch short_batch = Queue::ShortBatch::kFail) {
    auto promise = std::make_shared<std::promise<absl::StatusOr<Numbers>>>();
    queue_->Dequeue({0, &pool_, cancellation}, count, short_batch,
                    [promise](const absl::StatusOr<std::vector<Tuple>>& tuples) {
                      if (!tuples.ok()) return promise->set_value(tuples.status());
                      Numbers numbers;
                      for (const Tuple& tuple : *tuples)
                        numbers.push_back(tuple[0].scalar<int32_t>());
                      promise->set_value(numbers);
                    });
    return promise->get_future();
  }

  ThreadPool pool_{1};
  std::shared_ptr<Queue> queue_;
};

TEST_F(QueueTest, BatchesLargerThanTheCapacityPassThroughInOrder) {
  Make(2);
  auto first = Take(3);
  auto second = Take(2);
  auto put = Put({1, 2, 3, 4, 5, 6, 7, 8});
  EXPECT_THAT(first.get().value(), ElementsAre(1, 2, 3));
  EXPECT_THAT(second.get().value(), ElementsAre(4, 5));
  EXPECT_EQ(queue_->size(), 2);
  EXPECT_THAT(Take(1).get().value(), ElementsAre(6));
  EXPECT_OK(put.get());
}

TEST_F(QueueTest, ACancelledDequeueHandsWhatItGatheredToTheNext) {
  Make(10);
  const Cancellation cancellation;
  auto doomed = Take(3, cancellation);
  auto next = Take(2);
  ASSERT_OK(Put({1, 2}).get());
  cancellation.Cancel(Cancelled("stop"));
  EXPECT_ERROR(doomed.get(), kCancelled, "Dequeue operation was cancelled");
  EXPECT_THAT(next.get().value(), ElementsAre(1, 2));
}

TEST_F(QueueTest, ACancelledStepTakesAndAddsNothing) {
  Make(1);
  ASSERT_OK(Put({1}).get());
  const Cancellation cancellation;
  auto blocked = Put({2}, cancellation);
  cancellation.Cancel(Cancelled("stop"));
  EXPECT_ERROR(blocked.get(), kCancelled, "Enqueue operation was cancelled");
  EXPECT_ERROR(Take(1, cancellation).get(), kCancelled, "Dequeue");
  EXPECT_THAT(Take(1).get().value(), ElementsAre(1));
  EXPECT_EQ(queue_->size(), 0);
}

TEST_F(QueueTest, CloseWaitsForEarlierEnqueues) {
  Make(1);
  auto put = Put({1, 2});
  auto closed = Close();
  auto late = Put({3});
  EXPECT_FALSE(queue_->closed());
  EXPECT_ERROR(Take(3).get(), kOutOfRange,
               "is closed and has insufficient elements (requested 3, current size 2)");
  EXPECT_OK(put.get());
  EXPECT_OK(closed.get());
  EXPECT_ERROR(late.get(), kCancelled, "FIFOQueue 'q' is closed.");
  EXPECT_ERROR(Close().get(), kCancelled, "already closed");
  EXPECT_THAT(Take(3, {}, Queue::ShortBatch::kAccept).get().value(), ElementsAre(1, 2));
  EXPECT_ERROR(Take(3, {}, Queue::ShortBatch::kAccept).get(), kOutOfRange, "current size 0");
}

TEST_F(QueueTest, CloseCanCancelEarlierEnqueues) {
  Make(1);
  auto put = Put({1, 2});
  queue_->CloseAndCancelEnqueues();
  EXPECT_ERROR(put.get(), kCancelled, "Enqueue operation was cancelled");
  EXPECT_THAT(Take(1).get().value(), ElementsAre(1));
}

TEST_F(QueueTest, AShuffleQueueKeepsItsReserveUntilClosed) {
  Make(10, QueueSpec::Kind::kRandomShuffle, 2);
  ASSERT_OK(Put({1, 2, 3}).get());
  auto all = Take(3);
  EXPECT_EQ(queue_->size(), 2);
  ASSERT_OK(Close().get());
  EXPECT_THAT(all.get().value(), UnorderedElementsAre(1, 2, 3));
}

TEST_F(QueueTest, DeletingTheQueueEndsItsWaits) {
  Make(1);
  auto waiting = Take(1);
  queue_.reset();
  EXPECT_ERROR(waiting.get(), kAborted, "'q' was deleted");
}

}  // namespace
}  // namespace tensord
