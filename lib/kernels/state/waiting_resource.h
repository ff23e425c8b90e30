#ifndef TENSORD_LIB_KERNELS_STATE_WAITING_RESOURCE_H_
#define TENSORD_LIB_KERNELS_STATE_WAITING_RESOURCE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string_view>

#include "absl/functional/any_invocable.h"
#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/platform/mutex.h"
#include "tensord/platform/status.h"

namespace tensord {

// A resource, owned by a shared_ptr, on which calls wait for a condition without holding a thread.
// Thread-safe.
class WaitingResource : public Resource, public std::enable_shared_from_this<WaitingResource> {
 public:
  // Fails the calls that still wait with ABORTED.
  ~WaitingResource() override;

 protected:
  // Runs under `mu_`. Either does the whole call and returns true, or changes nothing.
  using Attempt = absl::AnyInvocable<absl::StatusOr<bool>()>;

  // Makes the attempt now and after each change, earlier calls first, until it succeeds or fails or
  // the step is cancelled. A call that has had to wait ends on its step's pool. `what` is a literal
  // that names the call in errors.
  void Await(const StepContext& step, std::string_view what, Attempt attempt, Done done)
      ABSL_LOCKS_EXCLUDED(mu_);

  // Follows each change that is not made by an attempt.
  void Retry() ABSL_LOCKS_EXCLUDED(mu_);

  mutable Mutex mu_;  // Guards the subclass's state too.

 private:
  struct Waiter {
    std::string_view what;
    ThreadPool* pool;
    Cancellation cancellation;
    Attempt attempt;
    Done done;
    Cancellation::Subscription subscription;
    absl::Status outcome;
  };
  // By order of arrival.
  using Waiters = std::map<uint64_t, Waiter>;

  // Takes out the calls that have ended, until no other can.
  Waiters Serve() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  static bool TryToEnd(Waiter& waiter);
  static void FinishOnPools(Waiters& ended);

  uint64_t next_id_ ABSL_GUARDED_BY(mu_) = 0;
  Waiters waiters_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_WAITING_RESOURCE_H_
