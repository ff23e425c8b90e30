// How runs of graphs get threads. A run is an actor: one thread at a time works on it, namely the
// one that brought it something to do, so its state needs no locks.
#ifndef TENSORD_LIB_EXECUTOR_TIME_SLICE_H_
#define TENSORD_LIB_EXECUTOR_TIME_SLICE_H_

#include <chrono>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

class TimeSlice;

inline int64_t MonotonicNanos() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

class Runnable {
 public:
  virtual ~Runnable() = default;

  virtual ThreadPool& pool() const = 0;
  // Works until there is nothing to do, or until the turn is over and it has called `Postpone`.
  virtual void RunDuring(TimeSlice& slice) = 0;
};

// Work that is too slow to do while owning an actor.
class OffloadedWork {
 public:
  virtual ~OffloadedWork() = default;

  // Returns an idle actor that now has something to do, or null.
  virtual Runnable* RunOffloaded() = 0;
};

// A stretch of time in which one thread works on actors, inside a BatchScope. It is short, so that
// a network thread is never held for long and an endless loop shares the pool.
class TimeSlice {
 public:
  // Lets `actor` act on this thread: now, or if a turn is under way, after the current actor. So
  // the stack stays flat however actors wake one another. The latest goes first, which makes
  // recursive functions run depth first.
  static void Wake(Runnable& runnable);

  TimeSlice(const TimeSlice&) = delete;
  TimeSlice& operator=(const TimeSlice&) = delete;

  // Counts work that is about to be done. A tick is about a tenth of a microsecond.
  void Tick(int64_t ticks = 1) { ticks_left_ -= ticks; }
  // True now and then. The actor should then time its next piece of work, and call `Checkpoint`.
  bool is_clock_check_due() const { return ticks_left_ <= 0; }
  // Whether what the actor is holding back has waited long enough, and should go out now.
  bool CheckClock(int64_t now_nanos);

  bool is_over() const { return is_over_; }
  // For when the turn is over: `actor` goes on in another, on the pool.
  void Postpone(Runnable& runnable) { waiting_.push_back(&runnable); }

  // Has `chore` done on the pool. A thread that has nothing else to do keeps one for itself, and
  // starts it when the turn ends.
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
  // The body of a task of the pool.
  static void Serve(OffloadedWork* work);

  // Returns the chore that it kept, if any.
  OffloadedWork* Take();
  void ScheduleKeptWork();

  Runnables waiting_;  // A stack.
  const int64_t max_nanos_;
  const bool may_keep_work_;
  WorkForPool kept_;
  int64_t ticks_left_ = 0;
  int64_t started_nanos_ = 0;  // Zero until the first checkpoint, so a short turn reads no clock.
  int64_t flushed_nanos_ = 0;
  bool is_over_ = false;
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_TIME_SLICE_H_
