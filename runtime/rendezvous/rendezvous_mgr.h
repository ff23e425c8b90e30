#ifndef TENSORD_RUNTIME_RENDEZVOUS_RENDEZVOUS_MGR_H_
#define TENSORD_RUNTIME_RENDEZVOUS_RENDEZVOUS_MGR_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/container/linked_hash_set.h"
#include "tensord/platform/recent_ids.h"
#include "tensord/platform/shards_by_id.h"
#include "tensord/runtime/rendezvous/step_table.h"

namespace tensord {

// A random id, below 2^57 as stock's are.
StepId NewStepId();

// The steps that a task takes part in. Peers may ask for a step's tensors before it starts here,
// after it ends, or although it never runs; none of that leaves anything behind. Thread-safe.
class RendezvousMgr {
 public:
  // Identifies the worker session on whose behalf a step runs.
  using Owner = const void*;
  using IdSharing = std::shared_ptr<void>;

  // A master that dies sends no CleanupGraph, so only about this many ended steps wait for one. As
  // many are remembered after it.
  explicit RendezvousMgr(size_t max_ended_steps = 10'000);

  // Each Begin needs an End with its result. The tensors then stay until Cleanup. Steps of
  // collective graphs may share an id, so such a graph identifies itself.
  std::shared_ptr<StepTable> Begin(StepId id, Owner owner, const void* collective_graph = nullptr);
  // With `may_clean_up`, a step that succeeded and holds nothing needs no Cleanup: returns true.
  bool End(StepId id, const StepTable& table, bool may_clean_up);

  // Marks a step that has begun as one that only holds tensors, so that it does not count as
  // running.
  void MarkEndless(StepId id);

  // Drops the step's tensors and fails its readers, also those that come later, until the id begins
  // again. An id that sessions or collective graphs share lasts until this has been called for
  // each.
  // Returns whether a tensor or a reader was left, which means that the step has failed somewhere.
  bool Cleanup(StepId id);
  absl::Status CheckNotCleanedUp(StepId id) const;
  // For as long as the result lasts, a reader that follows a Cleanup is taken to be early for the
  // next step of that id. Nothing in a stock task's request tells it from a late one.
  IdSharing ExpectSharedIds();

  // Cancels and drops the steps of one owner, or with null all.
  void Abort(Owner owner, const absl::Status& why);

  // For a reader in another task. The wait ends with the step, or by Withdraw.
  void Recv(StepId id, const TensorKey& key, StepTable::Reader reader, DoneWith<Tensor> done);
  // Ends the reader's waits with CANCELLED: for one key, or for all of the step's.
  void Withdraw(StepId id, StepTable::Reader reader, const std::optional<TensorKey>& key = {});
  void WithdrawFromAllSteps(StepTable::Reader reader);

  // Those that have begun here, and have not been cleaned up.
  struct Claimed {
    StepId id;
    Owner owner;  // The first, if sessions share the id.
    std::shared_ptr<const StepTable> table;
  };
  std::vector<Claimed> ClaimedSteps() const;

  size_t num_steps() const;
  // Whether no step runs here, and none has a tensor that another task is yet to take.
  bool idle() const;

 private:
  struct Step {
    std::shared_ptr<StepTable> table = StepTable::Create();
    // Empty while only readers have come.
    absl::InlinedVector<std::pair<Owner, const void*>, 1> claims;
    int cleanups_due = 0;
    int running = 0;
    bool has_shared_id = false;
    bool is_endless = false;
  };
  using Steps = absl::flat_hash_map<StepId, Step>;

  struct Shard {
    std::shared_ptr<StepTable> Remove(Steps::iterator step) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu);
    // Returns the table to fail, if any.
    std::shared_ptr<StepTable> Release(Steps::iterator step) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu);

    Mutex mu;
    Steps steps ABSL_GUARDED_BY(mu);
    absl::linked_hash_set<StepId> ended ABSL_GUARDED_BY(mu);  // Oldest first.
    RecentIds cleaned_up ABSL_GUARDED_BY(mu);                 // Empty while ids are shared.
    IdSharing::weak_type id_sharing ABSL_GUARDED_BY(mu);
  };

  mutable ShardsById<Shard> shards_;
  Mutex id_sharing_mu_;  // Taken before a shard's.
  IdSharing::weak_type id_sharing_ ABSL_GUARDED_BY(id_sharing_mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RENDEZVOUS_RENDEZVOUS_MGR_H_
