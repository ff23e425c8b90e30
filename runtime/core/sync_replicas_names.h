// How the parts of a SyncReplicasOptimizer are recognized.
#ifndef TENSORD_RUNTIME_CORE_SYNC_REPLICAS_NAMES_H_
#define TENSORD_RUNTIME_CORE_SYNC_REPLICAS_NAMES_H_

#include <string_view>

#include "absl/strings/match.h"

namespace tensord {

// These two go by a resource's shared name.
inline bool IsTokenQueue(std::string_view name) { return name == "sync_token_q"; }
inline bool IsGradientAccumulator(std::string_view name) {
  return absl::EndsWith(name, "/grad_accum");
}

// On a node of each partition whose master brings the replicas back in step after a kill.
inline constexpr char kResyncsReplicasAttr[] = "_tensord_resyncs_replicas";

}  // namespace tensord

#endif  // TENSORD_RUNTIME_CORE_SYNC_REPLICAS_NAMES_H_
