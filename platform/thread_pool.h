#ifndef TENSORD_PLATFORM_THREAD_POOL_H_
#define TENSORD_PLATFORM_THREAD_POOL_H_

#include <cstdint>
#include <memory>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"

namespace tensord {

// The CPUs that this process may run on.
int AvailableCpus();

// A task's one pool, for whole nodes and for the shards of a kernel. Work must not block on other
// work. Idle threads sleep. They take denormal numbers for zero. Thread-safe.
class ThreadPool {
 public:
  explicit ThreadPool(int num_threads);
  // Runs what is queued, and whatever that schedules, then joins the threads.
  ~ThreadPool();

  int num_threads() const;

  void Schedule(absl::AnyInvocable<void()> work);
  // For work that waits, as on files or on other work. It gets a thread outside the pool.
  void ScheduleBlocking(absl::AnyInvocable<void()> work);

  // Calls `shard(i)` for each i in [0, count) and returns when all have. The caller takes part and
  // only idle threads join it, so a busy pool adds no wait. Nested calls run serially.
  void RunShards(int count, absl::FunctionRef<void(int)> shard);
  static bool InShard();

  // Covers [0, total) with calls of `range(begin, end)`, in parallel if that pays.
  // `nanos_per_item` is a rough cost: about 0.2 for each float that streams through memory.
  void ParallelFor(int64_t total, double nanos_per_item,
                   absl::FunctionRef<void(int64_t, int64_t)> range);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tensord

#endif  // TENSORD_PLATFORM_THREAD_POOL_H_
