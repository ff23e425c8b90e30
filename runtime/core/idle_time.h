#ifndef TENSORD_RUNTIME_CORE_IDLE_TIME_H_
#define TENSORD_RUNTIME_CORE_IDLE_TIME_H_

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/time/time.h"

namespace tensord {

// How long something has gone unused while this task was running. A task that wakes from a pause
// has yet to read the calls that came meanwhile, so the clock alone would count the pause against
// their senders. Thread-compatible.
class IdleTime {
 public:
  using Clock = std::chrono::steady_clock;

  // How often to check against `limit`.
  static absl::Duration PeriodFor(absl::Duration limit) {
    return std::min(limit / 8, absl::Seconds(10));
  }

  void Reset(Clock::time_point now = Clock::now()) {
    counted_ = absl::ZeroDuration();
    counted_until_ = now;
  }

  // Call it once in each `period`, or more often. A longer gap counts as one period.
  absl::Duration Check(absl::Duration period, Clock::time_point now = Clock::now()) {
    counted_ += std::min(absl::FromChrono(now - std::exchange(counted_until_, now)), period);
    return counted_;
  }
  // As of the latest check.
  absl::Duration counted() const { return counted_; }

 private:
  absl::Duration counted_;
  Clock::time_point counted_until_ = Clock::now();
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_CORE_IDLE_TIME_H_
