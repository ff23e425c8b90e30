#include "tensord/lib/executor/time_slice.h"

#include <utility>

#include "tensord/platform/batch.h"
#include "tensord/platform/denormals.h"
#include "tensord/platform/exception_status.h"
#include "tensord/platform/monotonic_clock.h"
#include "tensord/platform/thread_loan.h"

namespace tensord {
namespace {

// A write costs some 20 microseconds, and lets the peer begin on what it carries.
constexpr int64_t kFlushNanos = 150'000;
constexpr int64_t kBorrowedThreadNanos = 1'000'000;
constexpr int64_t kPoolThreadNanos = 5'000'000;
// After this long a thread keeps no more offloaded work for itself, so the pool's queue moves.
constexpr int64_t kKeptWorkChainNanos = 20'000'000;

// The estimated work between two readings of the clock. Up to kCheckSpread small nodes are added at
// random, or else some nodes of a loop might never be timed.
constexpr int64_t kMinCheckNanos = 16 * TimeSlice::kSmallNodeNanos;
constexpr int64_t kCheckSpread = 61;

// A network thread that delivers a long batch of tensors spends only this long on their nodes. It
// then reads on, and leaves the rest to the pool.
constexpr int64_t kMaxNanosLentInBatch = 100'000;

thread_local TimeSlice* current_slice = nullptr;
thread_local int64_t nanos_lent_in_batch = 0;
// Carried from one slice to the next, so that the nodes of a tiny graph are timed too.
thread_local int64_t leftover_nanos_until_check = kMinCheckNanos;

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
    TimeSlice({&runnable}, kBorrowedThreadNanos, /*may_keep_work=*/false).Run();
    const bool is_first = nanos_lent_in_batch == 0;
    nanos_lent_in_batch += MonotonicNanos() - start + 1;
    if (is_first) BatchScope::Defer([] { nanos_lent_in_batch = 0; });
  }
}

void TimeSlice::Schedule(WorkForPool offloaded) {
  offloaded.pool->Schedule([work = offloaded.work] { RunChain(work); });
}

void TimeSlice::Schedule(Runnables runnables) {
  ThreadPool& pool = runnables.back()->pool();
  pool.Schedule([runnables = std::move(runnables)]() mutable {
    RunChain(TimeSlice(std::move(runnables), kPoolThreadNanos, /*may_keep_work=*/true).Run());
  });
}

void TimeSlice::RunChain(OffloadedWork* work) {
  const int64_t deadline = MonotonicNanos() + kKeptWorkChainNanos;
  while (work != nullptr) {
    Runnable* const woken = work->RunOffloaded();
    if (woken == nullptr) return;
    work = TimeSlice({woken}, kPoolThreadNanos, MonotonicNanos() < deadline).Run();
  }
}

OffloadedWork* TimeSlice::Run() {
  const BatchScope batch;
  const ScopedFlushDenormals flush_denormals;
  current_slice = this;
  nanos_until_check_ = leftover_nanos_until_check;
  while (!waiting_.empty() && !is_over_) {
    Runnable* const runnable = waiting_.back();
    waiting_.pop_back();
    LogExceptions([&] { runnable->RunDuring(*this); });  // The others must still run.
  }
  leftover_nanos_until_check = nanos_until_check_;
  current_slice = nullptr;
  if (waiting_.size() > 1) {
    // The one that has waited longest gets a slice of its own, or an endless one would starve it.
    Schedule(Runnables{waiting_.front()});
    waiting_.erase(waiting_.begin());
  }
  if (!waiting_.empty()) Schedule(std::move(waiting_));
  return kept_.work;
}

bool TimeSlice::CheckClock(int64_t now_nanos) {
  nanos_until_check_ = kMinCheckNanos + now_nanos % kCheckSpread * kSmallNodeNanos;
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
