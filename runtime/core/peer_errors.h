#ifndef TENSORD_RUNTIME_CORE_PEER_ERRORS_H_
#define TENSORD_RUNTIME_CORE_PEER_ERRORS_H_

#include <string_view>

#include "absl/strings/cord.h"
#include "tensord/platform/status.h"

namespace tensord {

inline constexpr std::string_view kPeerStillRunning =
    "type.googleapis.com/tensord.PeerStillRunning";

// For a failed call or link whose other task has lost nothing and is not stopping.
inline absl::Status AsPeerStillRunning(absl::Status status) {
  status.SetPayload(kPeerStillRunning, absl::Cord());
  return status;
}

inline bool IsPeerStillRunning(const absl::Status& status) {
  return status.GetPayload(kPeerStillRunning).has_value();
}

// `peer` is a task's name or address.
inline absl::Status OnlyConnectionLost(std::string_view peer) {
  return AsPeerStillRunning(
      Unavailable("The connection to ", peer,
                  " was lost, but that task is running. It may have given up on "
                  "this one during a pause or an outage (--peer_timeout_seconds)."));
}

// Says that a call to `task` failed, in the words by which TensorFlow's ClusterCoordinator tells a
// lost ps from a lost worker. It ends the job at the third such report about a ps. OK stays OK.
inline absl::Status BlamePeer(std::string_view task, const absl::Status& status) {
  if (IsPeerStillRunning(status)) return status;
  return WithSuffix(status,
                    absl::StrCat("\nAdditional GRPC error information from remote target ", task));
}

}  // namespace tensord

#endif  // TENSORD_RUNTIME_CORE_PEER_ERRORS_H_
