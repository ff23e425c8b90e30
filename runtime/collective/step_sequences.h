#ifndef TENSORD_RUNTIME_COLLECTIVE_STEP_SEQUENCES_H_
#define TENSORD_RUNTIME_COLLECTIVE_STEP_SEQUENCES_H_

#include <cstdint>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/container/linked_hash_map.h"
#include "tensord/lib/framework/context.h"
#include "tensord/platform/mutex.h"

namespace tensord {

// The step ids of graphs with a collective graph key. They count up from a start that the group
// leader chooses, so that the masters of a group use the same id for the same step. Thread-safe.
class StepSequences {
 public:
  // The id of the key's next step. A new sequence begins at `start`, or at random.
  StepId Peek(int64_t key, std::optional<StepId> start = std::nullopt);
  bool Knows(int64_t key) const;

  // An id that no running step of `graph` has. Other graphs get the same one, since their steps may
  // hold the other members of a group. Each needs a Retire; a failed step's id is used again.
  StepId Take(int64_t key, const void* graph);
  void Retire(int64_t key, const void* graph, StepId id, bool succeeded);

 private:
  struct Sequence {
    StepId next = 0;
    absl::flat_hash_set<std::pair<const void*, StepId>> running;
  };

  Sequence& FindOrBegin(int64_t key, std::optional<StepId> start)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  mutable Mutex mu_;
  absl::linked_hash_map<int64_t, Sequence> sequences_ ABSL_GUARDED_BY(mu_);  // Oldest first.
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_COLLECTIVE_STEP_SEQUENCES_H_
