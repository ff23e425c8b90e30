#ifndef TENSORD_LIB_KERNELS_STATE_WAITING_RESOURCE_H_
#define TENSORD_LIB_KERNELS_STATE_WAITING_RESOURCE_H_

#include <string_view>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "tensord/lib/framework/context.h"
#include "tensord/lib/kernels/state/resource_with_waiters.h"
#include "tensord/platform/status.h"

namespace tensord {

// A call that waits until it can be done all at once.
struct AtomicCall : WaitingCall {
  // Runs under the resource's lock. Either does the whole call and returns true, or changes
  // nothing.
  using Attempt = absl::AnyInvocable<absl::StatusOr<bool>()>;

  void Finish() { done(std::move(outcome)); }

  std::string_view what;
  Attempt attempt;
  Done done;
};

// A resource whose calls each wait for a condition of their own. Unlike those of a Queue, a later
// call may pass an earlier one. Thread-safe.
class WaitingResource : public ResourceWithWaiters<AtomicCall> {
 public:
  // Fails the calls that still wait with ABORTED.
  ~WaitingResource() override;

 protected:
  // Makes the attempt now and after each change, earlier calls first, until it succeeds or fails or
  // the step is cancelled. `what` is a literal that names the call in errors.
  void Await(const StepContext& step, std::string_view what, AtomicCall::Attempt attempt, Done done)
      ABSL_LOCKS_EXCLUDED(mu_);

  // Call it after each change that is not made by an attempt.
  void Retry() ABSL_LOCKS_EXCLUDED(mu_);

 private:
  bool Advance(AtomicCall& call) override ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  void Serve(Calls& ended) override ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  Calls waiting_;  // Guarded by `mu_`.
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_WAITING_RESOURCE_H_
