#ifndef TENSORD_LIB_KERNELS_DATA_MONITOR_H_
#define TENSORD_LIB_KERNELS_DATA_MONITOR_H_

#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "tensord/lib/framework/cancellation.h"
#include "tensord/platform/mutex.h"

namespace tensord {

// A mutex and a condition variable whose waits can be cancelled. Waits block their thread. Must be
// owned by a shared_ptr.
class Monitor : public std::enable_shared_from_this<Monitor> {
 public:
  Mutex& mu() ABSL_LOCK_RETURNED(mu_) { return mu_; }

  // Waits until `condition` holds, which is tested under the lock.
  void Await(absl::FunctionRef<bool()> condition) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  absl::Status Await(const Cancellation& cancellation, absl::FunctionRef<bool()> condition)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  // The same, but it also returns OK once `timeout` has passed.
  absl::Status AwaitFor(const Cancellation& cancellation, absl::Duration timeout,
                        absl::FunctionRef<bool()> condition) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  // Call it after a change that may make such a condition hold.
  void Notify() { changed_.NotifyAll(); }

 protected:
  Mutex mu_;

 private:
  Cancellation::Subscription NotifyOn(const Cancellation& cancellation)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  CondVar changed_;
};

// Blocks for that long, unless it is cancelled.
absl::Status Sleep(const Cancellation& cancellation, absl::Duration duration);

// Releases a held lock for a scope.
class MutexUnlock {
 public:
  explicit MutexUnlock(Mutex& mu) : mu_(mu) { mu_.unlock(); }
  MutexUnlock(const MutexUnlock&) = delete;
  MutexUnlock& operator=(const MutexUnlock&) = delete;
  ~MutexUnlock() { mu_.lock(); }

 private:
  Mutex& mu_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_MONITOR_H_
