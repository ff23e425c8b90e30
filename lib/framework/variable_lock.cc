#include "tensord/lib/framework/variable_lock.h"

#include <immintrin.h>

#include <algorithm>
#include <future>
#include <limits>
#include <string_view>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "tensord/platform/monotonic_clock.h"
#include "tensord/platform/scratch_scope.h"
#include "tensord/platform/timer.h"

namespace tensord {
namespace {

using Mode = VariableLock::Mode;

constexpr std::string_view kBusyMessage = "The variable is busy";
constexpr int64_t kMaxPassedNanos = 1'000'000;
// Some two microseconds, in which the update of a small variable ends.
constexpr int kSpins = 64;
constexpr absl::Duration kMinPollInterval = absl::Microseconds(200);
constexpr absl::Duration kMaxPollInterval = absl::Milliseconds(20);
constexpr int64_t kNewcomer = std::numeric_limits<int64_t>::max();

// The state has a field for each mode that can be held. A set of modes is a mask of their fields.
constexpr int kFieldBits = 15;
constexpr uint64_t kAwaitingReaders = uint64_t{1} << 62;
constexpr uint64_t kHasQueue = uint64_t{1} << 63;

constexpr uint64_t OneHolder(Mode mode) {
  return uint64_t{1} << (kFieldBits *
                         static_cast<int>(mode == Mode::kHoldValue ? Mode::kRead : mode));
}

constexpr uint64_t FieldOf(Mode mode) {
  return mode == Mode::kAwaitReaders ? kAwaitingReaders : OneHolder(mode) * ((1 << kFieldBits) - 1);
}

constexpr uint64_t ConflictsOf(Mode mode) {
  constexpr uint64_t kWriters = FieldOf(Mode::kWrite) | FieldOf(Mode::kWriteRows);
  switch (mode) {
    case Mode::kRead:
      return kWriters;
    case Mode::kHoldValue:
      return kWriters | kAwaitingReaders;
    case Mode::kWrite:
      return kWriters | FieldOf(Mode::kRead) | FieldOf(Mode::kReadRows);
    case Mode::kReadRows:
      return FieldOf(Mode::kWrite);
    case Mode::kWriteRows:
      return FieldOf(Mode::kWrite) | FieldOf(Mode::kRead);
    case Mode::kAwaitReaders:
      break;
  }
  return 0;
}

// Adds a waiter's mode to `ahead`, the set of modes that later waiters must yield to. A whole read
// that is itself held back by kAwaitReaders is left out, so that it holds up no update.
uint64_t WithPlace(uint64_t ahead, Mode mode) {
  return mode == Mode::kHoldValue && (ahead & kAwaitingReaders) != 0 ? ahead
                                                                     : ahead | FieldOf(mode);
}

// The time, but never the same twice: two waiters of one age could stand in two queues in opposite
// orders, and deadlock.
int64_t UniqueNanos() {
  static std::atomic<int64_t> latest = 0;  // Only needs to be unique.
  const int64_t now = MonotonicNanos();
  int64_t before = latest.load(std::memory_order_relaxed);
  while (!latest.compare_exchange_weak(before, std::max(now, before + 1))) {
  }
  return std::max(now, before + 1);
}

Timer& PollTimer() {
  static auto* const timer = new Timer();
  return *timer;
}

}  // namespace

absl::Status VariableBusy() { return Unavailable(kBusyMessage); }

bool IsVariableBusy(const absl::Status& status) {
  return absl::IsUnavailable(status) && status.message() == kBusyMessage;
}

// Joins a wake-up and a parked callback, which may come in either order.
class VariableLock::Signal {
 public:
  void Wake() {
    absl::AnyInvocable<void()> retry;
    {
      MutexLock lock(mu_);
      retry = std::exchange(retry_, nullptr);
      is_woken_ = !retry;
    }
    if (retry) retry();
  }

  void Await(absl::AnyInvocable<void()> retry) {
    {
      MutexLock lock(mu_);
      if (!std::exchange(is_woken_, false)) retry_ = std::exchange(retry, nullptr);
    }
    if (retry) retry();
  }

 private:
  Mutex mu_;
  bool is_woken_ ABSL_GUARDED_BY(mu_) = false;
  absl::AnyInvocable<void()> retry_ ABSL_GUARDED_BY(mu_);
};

struct VariableWaiter::Wait {
  const int64_t since = UniqueNanos();
  int64_t clock_start = since;
  const std::shared_ptr<VariableLock::Signal> signal = std::make_shared<VariableLock::Signal>();
  std::vector<std::shared_ptr<VariableLock>> locks;  // Where it may have a place.
  bool polls = false;
  Cancellation::Subscription subscription;
  Timer::Alarm alarm;
};

bool VariableLock::TryLock(Mode mode, const VariableWaiter* waiter) {
  for (int spin = 0; spin < kSpins; ++spin) {
    if ((state_.load(std::memory_order_relaxed) & kHasQueue) != 0) {
      return TryLockInQueueOrder(mode, waiter && waiter->wait_ ? waiter->wait_->since : kNewcomer);
    }
    if (TryLockIgnoringQueue(mode)) return true;
    _mm_pause();
  }
  return false;
}

bool VariableLock::TryLockIgnoringQueue(Mode mode) {
  uint64_t state = state_.load(std::memory_order_relaxed);
  while ((state & ConflictsOf(mode)) == 0) {
    if (state_.compare_exchange_weak(state, state + OneHolder(mode), std::memory_order_acquire,
                                     std::memory_order_relaxed)) {
      return true;
    }
  }
  return false;
}

bool VariableLock::TryLockInQueueOrder(Mode mode, int64_t since) {
  const int64_t passes_from = std::min(since, MonotonicNanos() - kMaxPassedNanos);
  bool ends_place = false;
  {
    MutexLock lock(mu_);
    uint64_t ahead = 0;
    for (const Place& place : queue_) {
      if (place.since >= passes_from) break;
      ahead = WithPlace(ahead, place.mode);
    }
    if ((ahead & ConflictsOf(mode)) != 0 || !TryLockIgnoringQueue(mode)) return false;
    const auto own = FindPlace(since);
    ends_place = own != queue_.end() && own->since == since &&
                 (own->mode != Mode::kWrite || mode == Mode::kWrite);
  }
  if (ends_place) SetPlace(since, nullptr);
  return true;
}

bool VariableLock::AreRowsShared() const {
  const uint64_t holders = state_.load(std::memory_order_relaxed) & ~kHasQueue;
  return (holders & FieldOf(Mode::kWriteRows)) != 0 && holders != OneHolder(Mode::kWriteRows);
}

void VariableLock::Unlock(Mode mode) {
  const uint64_t state = state_.fetch_sub(OneHolder(mode), std::memory_order_release);
  if ((state & kHasQueue) != 0) SetPlace(kNewcomer, nullptr);
}

std::vector<VariableLock::Place>::iterator VariableLock::FindPlace(int64_t since) {
  return std::partition_point(queue_.begin(), queue_.end(),
                              [&](const Place& place) { return place.since < since; });
}

void VariableLock::SetPlace(int64_t since, const Place* place) {
  const ScratchScope suspended(nullptr);  // Destructors unlock, and no wake-up may be lost.
  absl::InlinedVector<std::shared_ptr<Signal>, 4> woken;
  {
    MutexLock lock(mu_);
    auto at = FindPlace(since);
    if (at != queue_.end() && at->since == since) at = queue_.erase(at);
    if (place != nullptr) queue_.insert(at, *place);
    // Either this sees that a holder has left, or that holder sees the queue.
    uint64_t ahead = queue_.empty() ? state_.fetch_and(~kHasQueue) : state_.fetch_or(kHasQueue);
    for (Place& next : queue_) {
      if (next.to_wake != nullptr && (ahead & ConflictsOf(next.mode)) == 0) {
        woken.push_back(std::move(next.to_wake));
      }
      ahead = WithPlace(ahead, next.mode);
      if ((ahead & FieldOf(Mode::kWrite)) != 0) break;
    }
  }
  for (const std::shared_ptr<Signal>& signal : woken) signal->Wake();
}

VariableWaiter::VariableWaiter() = default;
VariableWaiter::~VariableWaiter() { Leave(); }

absl::Status VariableWaiter::Block(const Cancellation& cancellation,
                                   absl::FunctionRef<absl::Status(VariableWaiter*)> attempt) {
  VariableWaiter waiter;
  while (true) {
    if (absl::Status status = attempt(&waiter); !IsVariableBusy(status)) return status;
    std::promise<void> wake_up;
    const std::future<void> is_woken = wake_up.get_future();
    waiter.Park(cancellation, [wake_up = std::move(wake_up)]() mutable { wake_up.set_value(); });
    is_woken.wait();
    RETURN_IF_ERROR(cancellation.status());
  }
}

void VariableWaiter::Park(const Cancellation& cancellation, absl::AnyInvocable<void()> retry) {
  // A copy, since the retry may end the wait before `Await` has returned.
  const std::shared_ptr<VariableLock::Signal> signal = wait().signal;
  wait_->subscription = cancellation.OnCancel([signal](const absl::Status&) { signal->Wake(); });
  if (std::exchange(wait_->polls, false)) {
    const absl::Duration age = absl::Nanoseconds(MonotonicNanos() - wait_->since);
    wait_->alarm = PollTimer().After(std::clamp(age / 8, kMinPollInterval, kMaxPollInterval),
                                     [signal] { signal->Wake(); });
  }
  signal->Await(std::move(retry));
}

void VariableWaiter::Leave() {
  if (wait_ == nullptr) return;
  for (const auto& lock : wait_->locks) lock->SetPlace(wait_->since, nullptr);
  wait_.reset();
}

void VariableWaiter::AwaitLock(std::shared_ptr<VariableLock> lock, Mode mode) {
  TakePlace(std::move(lock), mode, /*is_lacking=*/true);
}

void VariableWaiter::KeepPlace(std::shared_ptr<VariableLock> lock, Mode mode) {
  TakePlace(std::move(lock), mode, /*is_lacking=*/false);
}

void VariableWaiter::AwaitReaders(std::shared_ptr<VariableLock> lock) {
  // This wait may be long, and the readers may need the other variables in order to end.
  for (const auto& other : std::exchange(wait().locks, {})) {
    if (other != lock) other->SetPlace(wait_->since, nullptr);
  }
  if (lock != nullptr) KeepPlace(std::move(lock), Mode::kAwaitReaders);
  wait_->polls = true;
}

absl::Duration VariableWaiter::waited() const {
  return wait_ ? absl::Nanoseconds(MonotonicNanos() - wait_->clock_start) : absl::ZeroDuration();
}

void VariableWaiter::RestartClock() { wait().clock_start = MonotonicNanos(); }

VariableWaiter::Wait& VariableWaiter::wait() {
  if (wait_ == nullptr) wait_ = std::make_unique<Wait>();
  return *wait_;
}

void VariableWaiter::TakePlace(std::shared_ptr<VariableLock> lock, Mode mode, bool is_lacking) {
  const VariableLock::Place place = {wait().since, mode, is_lacking ? wait().signal : nullptr};
  wait_->locks.push_back(std::move(lock));
  wait_->locks.back()->SetPlace(place.since, &place);
}

}  // namespace tensord
