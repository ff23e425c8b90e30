#include "tensord/platform/thread_pool.h"

#include <atomic>
#include <cstdint>
#include <future>
#include <new>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/platform/exception_status.h"

namespace tensord {
namespace {

TEST(ThreadPoolTest, DestructorRunsQueuedWorkAndWhatItSchedules) {
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<int> runs = 0;
  {
    ThreadPool pool(3);
    for (int i = 0; i < 100; ++i) {
      pool.Schedule(
          [&] { pool.Schedule([&] { runs += std::this_thread::get_id() != caller ? 1 : 0; }); });
    }
  }
  EXPECT_EQ(runs, 100);
}

TEST(ThreadPoolTest, ParallelForCoversEachItemOnce) {
  for (const int threads : {1, 4}) {
    ThreadPool pool(threads);
    for (const int64_t total : {0, 1, 2, 15, 16, 17, 1001}) {
      std::vector<int> visits(total);
      pool.ParallelFor(total, 1e6, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) ++visits[i];
      });
      EXPECT_EQ(visits, std::vector<int>(total, 1));
    }
  }
}

TEST(ThreadPoolTest, CheapWorkIsNotSplit) {
  ThreadPool pool(4);
  std::atomic<int> calls = 0;
  pool.ParallelFor(1000, 0.2, [&](int64_t /*begin*/, int64_t /*end*/) { ++calls; });
  EXPECT_EQ(calls, 1);
}

TEST(ThreadPoolTest, AnIdleThreadJoinsTheCaller) {
  ThreadPool pool(2);
  std::promise<std::thread::id> second;
  pool.RunShards(2, [&](int shard) {
    if (shard == 1) return second.set_value(std::this_thread::get_id());
    EXPECT_NE(second.get_future().get(), std::this_thread::get_id());
  });
}

TEST(ThreadPoolTest, ShardsDoNotWaitForABusyPool) {
  std::promise<void> release;
  const std::shared_future<void> released = release.get_future();
  ThreadPool pool(2);
  for (int i = 0; i < pool.num_threads(); ++i) pool.Schedule([released] { released.wait(); });
  int sum = 0;
  pool.RunShards(5, [&](int shard) { sum += shard; });
  release.set_value();
  EXPECT_EQ(sum, 10);
}

TEST(ThreadPoolTest, NestedShardsStayOnTheirThread) {
  ThreadPool pool(4);
  std::atomic<int> stayed = 0;
  pool.RunShards(4, [&](int /*outer*/) {
    const std::thread::id thread = std::this_thread::get_id();
    pool.RunShards(8, [&](int /*inner*/) {
      if (ThreadPool::InShard() && std::this_thread::get_id() == thread) ++stayed;
    });
  });
  EXPECT_EQ(stayed, 32);
  EXPECT_FALSE(ThreadPool::InShard());
}

TEST(ThreadPoolTest, WorkThatThrowsEndsNoThread) {
  std::atomic<int> ran = 0;
  {
    ThreadPool pool(1);
    const auto work = [&] {
      ++ran;
      throw 1;
    };
    for (int i = 0; i < 3; ++i) {
      pool.Schedule(work);
      pool.ScheduleBlocking(work);
    }
  }
  EXPECT_EQ(ran, 6);
}

TEST(ThreadPoolTest, AShardsLackOfMemoryReachesTheCaller) {
  ThreadPool pool(4);
  std::atomic<int> ran = 0;
  const auto shard = [&](int /*index*/) {
    ++ran;
    throw std::bad_alloc();
  };
  EXPECT_EQ(CatchExceptions([&] { pool.RunShards(100, shard); }).code(),
            absl::StatusCode::kResourceExhausted);
  EXPECT_EQ(ran, 100);
  EXPECT_FALSE(ThreadPool::InShard());
}

}  // namespace
}  // namespace tensord
