#include "tensord/runtime/net/async_wait.h"

#include <memory>
#include <utility>
#include <vector>

namespace tensord {

Deadline::Deadline(absl::Duration timeout) : timeout_(timeout) {
  if (timeout != absl::InfiniteDuration()) start_ = std::chrono::steady_clock::now();
}

absl::Duration Deadline::left() const {
  if (timeout_ == absl::InfiniteDuration()) return timeout_;
  return timeout_ - absl::FromChrono(std::chrono::steady_clock::now() - start_);
}

void WaitForAny(Timer& timer, absl::Span<const Cancellation> signals, absl::Duration timeout,
                absl::AnyInvocable<void()> then) {
  struct Wait {
    std::vector<Cancellation::Subscription> subscriptions;
    Timer::Alarm alarm;
  };
  const auto wait = std::make_shared<Wait>();
  const Cancellation over;
  for (const Cancellation& signal : signals) wait->subscriptions.push_back(signal.Propagate(over));
  if (timeout != absl::InfiniteDuration()) {
    wait->alarm =
        timer.After(timeout, [over] { over.Cancel(DeadlineExceeded("The wait is over")); });
  }
  // The callback owns its own subscription, which so lasts until it has run.
  wait->subscriptions.push_back(
      over.OnCancel([wait, then = std::move(then)](const absl::Status& /*why*/) mutable {
        std::exchange(then, nullptr)();
      }));
}

}  // namespace tensord
