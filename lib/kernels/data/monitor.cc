#include "tensord/lib/kernels/data/monitor.h"

#include <algorithm>

#include "tensord/platform/monotonic_clock.h"

namespace tensord {

void Monitor::Await(absl::FunctionRef<bool()> condition) {
  while (!condition()) changed_.Wait(mu_);
}

absl::Status Monitor::Await(const Cancellation& cancellation, absl::FunctionRef<bool()> condition) {
  if (condition()) return absl::OkStatus();
  const Cancellation::Subscription subscription = NotifyOn(cancellation);
  Await([&] { return condition() || cancellation.cancelled(); });
  return cancellation.status();
}

absl::Status Monitor::AwaitFor(const Cancellation& cancellation, absl::Duration timeout,
                               absl::FunctionRef<bool()> condition) {
  const int64_t start = MonotonicNanos();
  const Cancellation::Subscription subscription = NotifyOn(cancellation);
  while (!condition() && !cancellation.cancelled()) {
    const absl::Duration left = timeout - absl::Nanoseconds(MonotonicNanos() - start);
    if (left <= absl::ZeroDuration()) break;
    changed_.WaitFor(mu_, absl::ToChronoNanoseconds(std::min(left, absl::Hours(1))));
  }
  return cancellation.status();
}

Cancellation::Subscription Monitor::NotifyOn(const Cancellation& cancellation) {
  const MutexUnlock unlock(mu_);  // The callback may run at once.
  return cancellation.OnCancel([self = shared_from_this()](const absl::Status& /*why*/) {
    MutexLock lock(self->mu_);
    self->Notify();
  });
}

absl::Status Sleep(const Cancellation& cancellation, absl::Duration duration) {
  const auto monitor = std::make_shared<Monitor>();
  MutexLock lock(monitor->mu());
  return monitor->AwaitFor(cancellation, duration, [] { return false; });
}

}  // namespace tensord
