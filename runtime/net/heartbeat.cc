#include "tensord/runtime/net/heartbeat.h"

#include "absl/time/clock.h"
#include "tensord/runtime/core/fault_options.h"

namespace tensord {
namespace {

// Less could be in flight by chance.
constexpr uint64_t kMinBacklogBytes = uint64_t{64} << 10;

}  // namespace

absl::Duration Heartbeat::Period(absl::Duration peer_timeout) {
  const bool is_finite = peer_timeout != absl::InfiniteDuration();
  return (is_finite ? peer_timeout : FaultOptions().peer_timeout) / kHeartbeatsPerTimeout;
}

Heartbeat::Action Heartbeat::Beat(const Traffic& now, bool is_awaited) {
  const bool has_heard = now.received != last_.received;
  const bool has_spoken = now.sent != last_.sent;
  // On a slow line a ping waits behind the data in the socket. That the data moves shows life too,
  // since a frozen peer soon takes no more.
  const bool is_moving = last_.unacknowledged >= kMinBacklogBytes &&
                         now.sent - now.unacknowledged != last_.sent - last_.unacknowledged;
  last_ = now;
  if (has_heard || is_moving) {
    last_heard_ = absl::Now();
    silent_beats_ = 0;
    // The peer's own ping may be behind what it is sending, so it is answered before it comes.
    return has_heard && !has_spoken ? Action::kPing : Action::kNone;
  }
  if (is_awaited && ++silent_beats_ == 1) return Action::kPing;
  if (is_awaited && silent_beats_ > kHeartbeatsPerTimeout &&
      peer_timeout_ != absl::InfiniteDuration()) {
    return Action::kGiveUp;
  }
  return Action::kNone;
}

absl::Time Heartbeat::last_heard(uint64_t received) const {
  return received == last_.received ? last_heard_ : absl::Now();
}

}  // namespace tensord
