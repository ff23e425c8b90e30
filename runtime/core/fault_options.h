#ifndef TENSORD_RUNTIME_CORE_FAULT_OPTIONS_H_
#define TENSORD_RUNTIME_CORE_FAULT_OPTIONS_H_

#include <cstddef>

#include "absl/time/time.h"

namespace tensord {

// Silence is counted in heartbeats and not read off the clock, so that a pause of this task's own
// costs its peers one at most.
inline constexpr int kHeartbeatsPerTimeout = 6;

// A task looks for abandoned sessions at least this often.
inline constexpr absl::Duration kAbandonedSessionPeriod = absl::Seconds(5);

// How a task deals with peers and clients that go away, and how it goes itself.
struct FaultOptions {
  // A peer or client that is silent for this long is taken for dead. May be infinite.
  absl::Duration peer_timeout = absl::Seconds(30);
  // Of those that own no state: for the master, and again for the worker.
  size_t max_abandoned_sessions = 128;
  // How long a task that is told to stop lets its steps run.
  absl::Duration drain_time = absl::Seconds(10);
  // How long an abandoned session that owns state is kept. May be infinite.
  absl::Duration abandoned_session_time = absl::Hours(7 * 24);
  // How long calls wait for the successor of a task that keeps its state.
  absl::Duration restart_wait = absl::Minutes(5);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_CORE_FAULT_OPTIONS_H_
