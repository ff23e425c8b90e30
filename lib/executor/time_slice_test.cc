#include "tensord/lib/executor/time_slice.h"

#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <utility>

#include "gtest/gtest.h"
#include "tensord/platform/batch.h"

namespace tensord {
namespace {

struct ScriptedRunnable final : Runnable {
  ScriptedRunnable(ThreadPool& pool, std::function<void(TimeSlice&)> script)
      : threads(pool), script(std::move(script)) {}
  ThreadPool& pool() const override { return threads; }
  void RunDuring(TimeSlice& slice) override { script(slice); }

  ThreadPool& threads;
  std::function<void(TimeSlice&)> script;
};

struct ScriptedWork final : OffloadedWork {
  explicit ScriptedWork(std::function<Runnable*()> script) : script(std::move(script)) {}
  Runnable* RunOffloaded() override { return script(); }

  std::function<Runnable*()> script;
};

TEST(TimeSliceTest, WokenRunnablesFollowTheCurrentOneLatestFirstAndWritesComeLast) {
  ThreadPool pool(1);
  std::string order;
  ScriptedRunnable b(pool, [&](TimeSlice& /*slice*/) { order += 'b'; });
  ScriptedRunnable c(pool, [&](TimeSlice& /*slice*/) { order += 'c'; });
  ScriptedRunnable a(pool, [&](TimeSlice& /*slice*/) {
    BatchScope::Defer([&] { order += '!'; });
    TimeSlice::Wake(b);
    TimeSlice::Wake(c);
    order += 'a';
  });
  TimeSlice::Wake(a);
  EXPECT_EQ(order, "acb!");
}

TEST(TimeSliceTest, LongSliceFlushesAndGoesOnInThePool) {
  auto pool = std::make_unique<ThreadPool>(1);
  ThreadPool& threads = *pool;
  const std::thread::id caller = std::this_thread::get_id();
  bool flushed = false;
  bool resumed = false;
  ScriptedRunnable runnable(threads, [&](TimeSlice& slice) {
    resumed = std::this_thread::get_id() != caller;
    if (resumed) return;
    BatchScope::Defer([&] { flushed = true; });
    EXPECT_FALSE(slice.CheckClock(1));
    EXPECT_FALSE(slice.is_over());
    EXPECT_TRUE(slice.CheckClock(1'000'000'000));
    EXPECT_TRUE(flushed && slice.is_over());
    slice.Postpone(runnable);
  });
  TimeSlice::Wake(runnable);
  pool.reset();
  EXPECT_TRUE(resumed);
}

TEST(TimeSliceTest, OffloadedWorkRunsOnThePoolAndResumesItsRunnable) {
  auto pool = std::make_unique<ThreadPool>(1);
  ThreadPool& threads = *pool;
  const std::thread::id caller = std::this_thread::get_id();
  int num_done = 0;
  Runnable* owner = nullptr;
  ScriptedWork work([&] {
    EXPECT_NE(std::this_thread::get_id(), caller);
    ++num_done;
    return owner;
  });
  ScriptedRunnable runnable(threads, [&](TimeSlice& slice) {
    if (num_done < 100'000) slice.Offload(work, threads);
  });
  owner = &runnable;
  TimeSlice::Wake(runnable);
  pool.reset();
  EXPECT_EQ(num_done, 100'000);
}

}  // namespace
}  // namespace tensord
