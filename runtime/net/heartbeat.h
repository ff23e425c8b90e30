#ifndef TENSORD_RUNTIME_NET_HEARTBEAT_H_
#define TENSORD_RUNTIME_NET_HEARTBEAT_H_

#include <cstdint>

#include "absl/time/time.h"

namespace tensord {

// Tells from a connection's traffic whether its peer has frozen or been cut off, neither of which
// closes a socket. This is the one rule for calls and links, at either end. For one thread at a
// time.
class Heartbeat {
 public:
  // The totals of a socket.
  struct Traffic {
    uint64_t received = 0;  // Read or not.
    uint64_t sent = 0;
    uint64_t unacknowledged = 0;
  };
  enum class Action { kNone, kPing, kGiveUp };

  // With an infinite timeout it never gives up.
  explicit Heartbeat(absl::Duration peer_timeout) : peer_timeout_(peer_timeout) {}

  static absl::Duration Period(absl::Duration peer_timeout);

  // Call it once in each period. Silence counts only while the peer `is_awaited`, so one that no
  // step needs may sit in a debugger for as long as it likes.
  Action Beat(const Traffic& now, bool is_awaited);

  // For how many beats the peer has been awaited and silent.
  int silent_beats(uint64_t received) const {
    return received == last_.received ? silent_beats_ : 0;
  }
  absl::Time last_heard(uint64_t received) const;

 private:
  const absl::Duration peer_timeout_;
  Traffic last_;
  absl::Time last_heard_ = absl::InfinitePast();
  int silent_beats_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_NET_HEARTBEAT_H_
