#include "tensord/lib/kernels/data/monitor.h"

namespace tensord {

void Monitor::Await(absl::FunctionRef<bool()> condition) {
  while (!condition()) changed_.Wait(mu_);
}

absl::Status Monitor::Await(const Cancellation& cancellation, absl::FunctionRef<bool()> condition) {
  if (condition()) return absl::OkStatus();
  Cancellation::Subscription subscription;
  {
    const MutexUnlock unlock(mu_);  // The callback may run at once.
    subscription = cancellation.OnCancel([self = shared_from_this()](const absl::Status& /*why*/) {
      MutexLock lock(self->mu_);
      self->Notify();
    });
  }
  Await([&] { return condition() || cancellation.cancelled(); });
  return cancellation.status();
}

}  // namespace tensord
