// Waits that hold no thread.
#ifndef TENSORD_RUNTIME_NET_ASYNC_WAIT_H_
#define TENSORD_RUNTIME_NET_ASYNC_WAIT_H_

#include <chrono>

#include "absl/functional/any_invocable.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "tensord/lib/framework/cancellation.h"
#include "tensord/platform/timer.h"

namespace tensord {

// A timeout that begins now. An infinite one reads no clock.
class Deadline {
 public:
  explicit Deadline(absl::Duration timeout);

  absl::Duration left() const;
  bool has_passed() const { return left() <= absl::ZeroDuration(); }

 private:
  absl::Duration timeout_;
  std::chrono::steady_clock::time_point start_;
};

// Calls `then` once, when one of the `signals` is cancelled or `timeout` is over.
void WaitForAny(Timer& timer, absl::Span<const Cancellation> signals, absl::Duration timeout,
                absl::AnyInvocable<void()> then);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_NET_ASYNC_WAIT_H_
