#ifndef TENSORD_RUNTIME_MASTER_SYNC_REPLICAS_H_
#define TENSORD_RUNTIME_MASTER_SYNC_REPLICAS_H_

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "tensord/lib/graph/session_graph.h"
#include "tensord/platform/mutex.h"
#include "tensord/protobuf/graph.pb.h"

namespace tensord {

// The SyncReplicasOptimizer of a session, if it has one. It counts on every token and gradient, so
// once a killed ps has gone back to a snapshot, its replicas would wait for ever. The chief's
// master therefore resyncs them before the next round, as a chief does when it starts: each
// accumulator is set to the global step, and then tokens for one round of gradients are handed out.
// Thread-safe.
class SyncReplicas {
 public:
  // For each part of the session's graph.
  void Note(const tensorflow::GraphDef& nodes);
  bool exists() const;
  // Whether the partition takes the gradients of a round.
  bool EndsRound(const tensorflow::GraphDef& partition) const;

  // Gives the node that resyncs, which the first call adds to the graph. Only if `exists`.
  absl::StatusOr<std::string> ResyncNode(SessionGraph& graph);

  // The kills of a round's tasks, as of the last resync.
  std::atomic<uint64_t> num_kills_resynced = 0;

 private:
  tensorflow::GraphDef ResyncNodes() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);
  bool TakesGradient(const tensorflow::NodeDef& node) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  mutable Mutex mu_;
  tensorflow::VersionDef versions_ ABSL_GUARDED_BY(mu_);
  std::optional<tensorflow::NodeDef> token_queue_ ABSL_GUARDED_BY(mu_);
  // These are names of nodes or tensors.
  absl::flat_hash_set<std::string> accumulators_ ABSL_GUARDED_BY(mu_);
  std::vector<std::string> step_setters_ ABSL_GUARDED_BY(mu_);
  std::string global_step_ ABSL_GUARDED_BY(mu_);
  std::string num_required_ ABSL_GUARDED_BY(mu_);
  bool has_resync_node_ ABSL_GUARDED_BY(mu_) = false;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_MASTER_SYNC_REPLICAS_H_
