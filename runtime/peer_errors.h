#ifndef TENSORD_RUNTIME_PEER_ERRORS_H_
#define TENSORD_RUNTIME_PEER_ERRORS_H_

#include <string_view>

#include "tensord/platform/status.h"

namespace tensord {

// Notes that a call to `task` failed, in the words by which TensorFlow's ClusterCoordinator tells a
// lost ps from a lost worker. OK stays OK.
inline absl::Status BlamePeer(std::string_view task, const absl::Status& status) {
  return WithSuffix(status,
                    absl::StrCat("\nAdditional GRPC error information from remote target ", task));
}

}  // namespace tensord

#endif  // TENSORD_RUNTIME_PEER_ERRORS_H_
