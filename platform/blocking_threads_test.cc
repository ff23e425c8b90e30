#include "tensord/platform/blocking_threads.h"

#include <atomic>
#include <future>

#include "gtest/gtest.h"

namespace tensord {
namespace {

TEST(BlockingThreads, WorkMayWaitForLaterWork) {
  BlockingThreads threads(8);
  std::promise<int> inner;
  int seen = 0;
  threads.Schedule([&] {
    threads.Schedule([&] { inner.set_value(7); });
    seen = inner.get_future().get();
  });
  EXPECT_TRUE(threads.Drain());
  EXPECT_EQ(seen, 7);
  EXPECT_FALSE(threads.Drain());
}

TEST(BlockingThreads, WorkBeyondTheLimitQueues) {
  BlockingThreads threads(2);
  std::atomic<int> running = 0;
  std::atomic<int> finished = 0;
  for (int i = 0; i < 200; ++i) {
    threads.Schedule([&] {
      EXPECT_LE(++running, 2);
      --running;
      ++finished;
    });
  }
  threads.Drain();
  EXPECT_EQ(finished, 200);
}

}  // namespace
}  // namespace tensord
