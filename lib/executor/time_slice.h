// How the runs of graphs get threads. A run has no thread of its own, and only one thread works on
// it at a time, so its state needs no locks. The thread that makes it runnable, by starting it or
// by bringing a tensor that it waits for, runs its ready nodes for one time slice. What is left
// after that goes on in the pool.
#ifndef TENSORD_LIB_EXECUTOR_TIME_SLICE_H_
#define TENSORD_LIB_EXECUTOR_TIME_SLICE_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

class TimeSlice;

// What time slices are given to: one run of a graph or a function.
class Runnable {
 public:
  virtual ~Runnable() = default;

  virtual ThreadPool& pool() const = 0;
  // Works until there is nothing to do, or until the slice is over and it has called `Postpone`.
  virtual void RunDuring(TimeSlice& slice) = 0;
};

// Work, such as an expensive kernel, that a Runnable hands to the pool and does not wait for.
class OffloadedWork {
 public:
  virtual ~OffloadedWork() = default;

  // Returns the Runnable if that was idle and now has something to do, and otherwise null.
  virtual Runnable* RunOffloaded() = 0;
};

// The time for which one thread works on runnables: 1 ms on a thread that is not the pool's, such
// as a network thread, and 5 ms in the pool, which an endless loop must share. Meanwhile the
// thread's network writes are held back in a BatchScope, and flushed every 150 microseconds.
class TimeSlice {
 public:
  // What a small node is taken to cost.
  static constexpr int64_t kSmallNodeNanos = 100;

  // Runs `runnable` on this thread: now, or if the thread is in a slice, after the current one has
  // returned. So the stack stays flat however runnables wake one another. The latest goes first,
  // which makes recursive functions run depth first.
  static void Wake(Runnable& runnable);

  TimeSlice(const TimeSlice&) = delete;
  TimeSlice& operator=(const TimeSlice&) = delete;

  // Reading the clock costs as much as a small node, so it is read only after every few
  // microseconds of estimated work. This counts work that is about to be done.
  void AddEstimatedWork(int64_t nanos) { nanos_until_check_ -= nanos; }
  // If so, the runnable should time its next node, and then call `CheckClock`.
  bool is_clock_check_due() const { return nanos_until_check_ <= 0; }
  // Returns whether it has flushed the held-back writes. The runnable should then release what it
  // holds back too, and look at `is_over`.
  bool CheckClock(int64_t now_nanos);

  bool is_over() const { return is_over_; }
  // For when the slice is over: `runnable` goes on in a new one, on the pool.
  void Postpone(Runnable& runnable) { waiting_.push_back(&runnable); }

  // Has `work` done on the pool. If this is a thread of the pool, it keeps the first such work for
  // itself, to start when the slice ends. It hands that on too if the slice turns out to be long.
  void Offload(OffloadedWork& work, ThreadPool& pool);

 private:
  using Runnables = absl::InlinedVector<Runnable*, 4>;

  struct WorkForPool {
    OffloadedWork* work = nullptr;
    ThreadPool* pool = nullptr;
  };

  TimeSlice(Runnables runnables, int64_t max_nanos, bool may_keep_work);

  static void Schedule(WorkForPool offloaded);
  static void Schedule(Runnables runnables);
  // On a thread of the pool: runs `work`, then a slice of what that woke, then the work which that
  // slice kept, and so on.
  static void RunChain(OffloadedWork* work);

  // Returns the work that it kept, if any.
  OffloadedWork* Run();
  void ScheduleKeptWork();

  Runnables waiting_;  // A stack.
  const int64_t max_nanos_;
  const bool may_keep_work_;
  WorkForPool kept_;
  int64_t nanos_until_check_ = 0;
  int64_t started_nanos_ = 0;  // Zero until the first check, so a short slice reads no clock.
  int64_t flushed_nanos_ = 0;
  bool is_over_ = false;
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_TIME_SLICE_H_
