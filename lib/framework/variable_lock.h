// The lock of a variable or a lookup table, for which no thread waits. A kernel that cannot have it
// returns `VariableBusy()` before it has changed anything, and is run again when the lock is free.
#ifndef TENSORD_LIB_FRAMEWORK_VARIABLE_LOCK_H_
#define TENSORD_LIB_FRAMEWORK_VARIABLE_LOCK_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "tensord/lib/framework/cancellation.h"
#include "tensord/platform/mutex.h"
#include "tensord/platform/status.h"

namespace tensord {

class VariableWaiter;

// Never reaches a client.
absl::Status VariableBusy();
bool IsVariableBusy(const absl::Status& status);

// Waiters are served oldest first. A newcomer may pass one only during its first millisecond, so
// no one starves, and a short wait does not turn into a convoy. Thread-safe.
class VariableLock {
 public:
  enum class Mode : uint8_t {
    kRead,
    kWrite,
    // These two go together, since their holders also lock the rows that they touch.
    kReadRows,
    kWriteRows,
    // As kRead, for a reader that keeps the value's tensor after it has unlocked.
    kHoldValue,
    // Never held, only queued for: it keeps out new kHoldValue, so that the value becomes free.
    kAwaitReaders,
  };

  // `waiter` may be null. On success it leaves this lock's queue, unless it has queued for kWrite
  // and takes a lesser mode, which it does only to see whether kWrite is still needed.
  bool TryLock(Mode mode, const VariableWaiter* waiter) ABSL_LOCKS_EXCLUDED(mu_);
  // Looks at the holders alone, and not at who is waiting.
  bool TryLockIgnoringQueue(Mode mode);
  void Unlock(Mode mode) ABSL_LOCKS_EXCLUDED(mu_);

  // Whether a writer of rows is sharing it just now, which a lock of the whole would not allow.
  bool AreRowsShared() const;

 private:
  friend class VariableWaiter;
  class Signal;

  struct Place {
    int64_t since;  // Names the waiter, and orders it alike in every queue.
    Mode mode;
    std::shared_ptr<Signal> to_wake;  // Null unless it is this lock that the waiter lacks.
  };

  bool TryLockInQueueOrder(Mode mode, int64_t since) ABSL_LOCKS_EXCLUDED(mu_);
  // Where the waiter stands, or would.
  std::vector<Place>::iterator FindPlace(int64_t since) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  // Gives a waiter that place, or none, and wakes whoever may then go on.
  void SetPlace(int64_t since, const Place* place) ABSL_LOCKS_EXCLUDED(mu_);

  // The number of holders in each mode, and whether there is a queue. Orders what they access.
  std::atomic<uint64_t> state_ = 0;
  Mutex mu_;
  std::vector<Place> queue_ ABSL_GUARDED_BY(mu_);
};

// Keeps a kernel's places in the queues of locks from one attempt to the next. For one thread at a
// time.
class VariableWaiter {
 public:
  VariableWaiter();
  ~VariableWaiter();

  // Repeats `attempt` until it is no longer busy, or until cancelled. Not for a thread of the pool,
  // which older waiters may need.
  static absl::Status Block(const Cancellation& cancellation,
                            absl::FunctionRef<absl::Status(VariableWaiter*)> attempt);

  // After a busy attempt. Calls `retry` once, from any thread and perhaps before returning, when
  // another is worth making or the work is cancelled.
  void Park(const Cancellation& cancellation, absl::AnyInvocable<void()> retry);
  // After the last attempt. The waiter can then be used again.
  void Leave();

  // For an attempt that is about to be busy. The first is for the lock that it could not have, and
  // the second for others that it needs at the same time.
  void AwaitLock(std::shared_ptr<VariableLock> lock, VariableLock::Mode mode);
  void KeepPlace(std::shared_ptr<VariableLock> lock, VariableLock::Mode mode);
  // Likewise, for the readers of a value to drop it. That tells no one, so the waiter polls.
  // Meanwhile `lock`, unless it is null, keeps out new kHoldValue.
  void AwaitReaders(std::shared_ptr<VariableLock> lock);

  // Since the first busy attempt, or since `RestartClock`.
  absl::Duration waited() const;
  void RestartClock();

 private:
  friend class VariableLock;
  struct Wait;

  Wait& wait();
  void TakePlace(std::shared_ptr<VariableLock> lock, VariableLock::Mode mode, bool is_lacking);

  std::unique_ptr<Wait> wait_;  // Null until an attempt has been busy.
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_VARIABLE_LOCK_H_
