#include "tensord/lib/executor/time_slice.h"

#include <utility>

#include "tensord/platform/batch.h"
#include "tensord/platform/denormals.h"
#include "tensord/platform/exception_status.h"
#include "tensord/platform/thread_loan.h"

namespace tensord {
namespace {

// A write costs some 20 microseconds, and lets the peer begin on what it carries.
constexpr int64_t kFlushNanos = 150'000;
constexpr int64_t kBorrowedThreadNanos = 1'000'000;
constexpr int64_t kPoolThreadNanos = 5'000'000;
// How long a thread may go from one kept chore to the next while other tasks wait for the pool.
constexpr int64_t kKeptWorkChainNanos = 20'000'000;

// Reading the clock costs as much as a small node. The gap between readings varies, so that no
// node of a loop is always missed.
constexpr int kMinTicks = 16;
constexpr int kTickSpread = 61;

// A thread that delivers a long batch of tensors should read on, while the pool works on them.
constexpr int64_t kMaxNanosLentInBatch = 100'000;

thread_local TimeSlice* current_slice = nullptr;
thread_local int64_t nanos_lent_in_batch = 0;
// Outlives a turn, so that the nodes of a tiny graph are timed too.
thread_local int64_t unused_ticks = kMinTicks;

}  // namespace

TimeSlice::TimeSlice(Runnables runnables, int64_t max_nanos, bool may_keep_work)
    : waiting_(std::move(runnables)), max_nanos_(max_nanos), may_keep_work_(may_keep_work) {}

void TimeSlice::Wake(Runnable& runnable) {
  if (current_slice != nullptr) {
    current_slice->waiting_.push_back(&runnable);
  } else if (nanos_lent_in_batch > kMaxNanosLentInBatch || !ThreadLoan::IsAllowed()) {
    Schedule(Runnables{&runnable});
  } else {
    const ThreadLoan loan;
    const int64_t start = MonotonicNanos();
    TimeSlice({&runnable}, kBorrowedThreadNanos, /*may_keep_work=*/false).Take();
    const bool is_first = nanos_lent_in_batch == 0;
    nanos_lent_in_batch += MonotonicNanos() - start + 1;
    if (is_first) BatchScope::Defer([] { nanos_lent_in_batch = 0; });
  }
}

void TimeSlice::Schedule(WorkForPool offloaded) {
  offloaded.pool->Schedule([work = offloaded.work] { Serve(work); });
}

void TimeSlice::Schedule(Runnables runnables) {
  ThreadPool& pool = runnables.back()->pool();
  pool.Schedule([runnables = std::move(runnables)]() mutable {
    Serve(TimeSlice(std::move(runnables), kPoolThreadNanos, /*may_keep_work=*/true).Take());
  });
}

void TimeSlice::Serve(OffloadedWork* work) {
  const int64_t deadline = MonotonicNanos() + kKeptWorkChainNanos;
  while (work != nullptr) {
    Runnable* const woken = work->RunOffloaded();
    if (woken == nullptr) return;
    work = TimeSlice({woken}, kPoolThreadNanos, MonotonicNanos() < deadline).Take();
  }
}

OffloadedWork* TimeSlice::Take() {
  const BatchScope batch;
  const ScopedFlushDenormals flush_denormals;
  current_slice = this;
  ticks_left_ = unused_ticks;
  while (!waiting_.empty() && !is_over_) {
    Runnable* const runnable = waiting_.back();
    waiting_.pop_back();
    LogExceptions([&] { runnable->RunDuring(*this); });  // The others must still get their turn.
  }
  unused_ticks = ticks_left_;
  current_slice = nullptr;
  if (waiting_.size() > 1) {
    // The actor that has waited longest goes its own way, or an endless one would starve it.
    Schedule(Runnables{waiting_.front()});
    waiting_.erase(waiting_.begin());
  }
  if (!waiting_.empty()) Schedule(std::move(waiting_));
  return kept_.work;
}

bool TimeSlice::CheckClock(int64_t now_nanos) {
  ticks_left_ = kMinTicks + now_nanos % kTickSpread;
  if (started_nanos_ == 0) started_nanos_ = flushed_nanos_ = now_nanos;
  if (now_nanos - flushed_nanos_ < kFlushNanos) return false;
  flushed_nanos_ = now_nanos;
  is_over_ = now_nanos - started_nanos_ >= max_nanos_;
  BatchScope::Flush();
  ScheduleKeptWork();
  return true;
}

void TimeSlice::Offload(OffloadedWork& work, ThreadPool& pool) {
  if (may_keep_work_ && kept_.work == nullptr) {
    kept_ = {&work, &pool};
  } else {
    Schedule(WorkForPool{&work, &pool});
  }
}

void TimeSlice::ScheduleKeptWork() {
  if (kept_.work != nullptr) Schedule(std::exchange(kept_, {}));
}

}  // namespace tensord
