#ifndef TENSORD_PLATFORM_MONOTONIC_CLOCK_H_
#define TENSORD_PLATFORM_MONOTONIC_CLOCK_H_

#include <chrono>
#include <cstdint>

namespace tensord {

// The steady clock as a plain number, for timing short work.
inline int64_t MonotonicNanos() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace tensord

#endif  // TENSORD_PLATFORM_MONOTONIC_CLOCK_H_
