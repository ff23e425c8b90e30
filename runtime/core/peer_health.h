#ifndef TENSORD_RUNTIME_CORE_PEER_HEALTH_H_
#define TENSORD_RUNTIME_CORE_PEER_HEALTH_H_

#include <optional>
#include <string>

#include "absl/time/time.h"

namespace tensord {

// What a task last learned of another that it calls. It asks only while it waits for that task.
struct PeerHealth {
  enum class State {
    kUnknown,      // It has not been asked yet.
    kAnswering,    // It answered when last asked.
    kSilent,       // A heartbeat is overdue. Its steps fail if that lasts.
    kUnreachable,  // It refused the connection, or stayed silent for too long.
  };

  std::string address;
  State state = State::kUnknown;
  absl::Time last_answer = absl::InfinitePast();
  std::string problem;  // Why it is unreachable.
  // How long calls have waited for its successor, if they are waiting.
  std::optional<absl::Duration> awaited_for;
  bool linked = false;  // It is tensord, and a link to it is open.
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_CORE_PEER_HEALTH_H_
