#ifndef TENSORD_RUNTIME_RESTART_STATE_PUBLISHER_H_
#define TENSORD_RUNTIME_RESTART_STATE_PUBLISHER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "tensord/platform/mutex.h"
#include "tensord/runtime/core/snapshot.h"
#include "tensord/runtime/restart/chain_writer.h"
#include "tensord/runtime/restart/left_state.h"
#include "tensord/runtime/restart/roster_journal.h"
#include "tensord/runtime/restart/state_options.h"
#include "tensord/runtime/restart/task_parts.h"

namespace tensord {

// Sees to it that a task's folder has the state from which a successor should go on, and no other.
// With snapshots, one thread writes them and one keeps the roster, which is never behind.
// Thread-safe.
class StatePublisher {
 public:
  // `base` says whose state it is. If it has a chain, that is the predecessor's, and serves as the
  // first snapshot. The folder has been claimed. It and the task's parts must outlive this.
  StatePublisher(StateOptions options, StateFolder& folder, const TaskParts& task,
                 state::Manifest base);
  // It leaves the folder as it is, or empty if that has no state.
  ~StatePublisher();

  // Lets a snapshot that is under way end, and begins no other.
  void StopSnapshots();
  // For a task in which nothing happens any more. After success, nothing more is written. Blocks.
  absl::Status PublishHandover(const std::vector<SuspendedStep>& steps, int num_threads);
  // Deletes the state, for good. Blocks.
  void Discard();

  void Describe(KeptStateSnapshot& stats) const;

 private:
  void TakeSnapshots();
  void KeepRoster();
  // Returns when the roster's changes so far are written, or have failed to be.
  absl::Status WriteRoster(bool begins_journal) ABSL_LOCKS_EXCLUDED(files_mu_);
  void Withdraw() ABSL_EXCLUSIVE_LOCKS_REQUIRED(files_mu_);
  absl::Status WriteAndPublish(const std::vector<SuspendedStep>* steps, int num_threads)
      ABSL_LOCKS_EXCLUDED(write_mu_);
  absl::Status Write(const std::vector<SuspendedStep>* steps, int num_threads)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mu_);
  absl::Status Publish(state::Manifest manifest) ABSL_EXCLUSIVE_LOCKS_REQUIRED(files_mu_);
  // Deletes the parts that the published state does not have.
  void Sweep() ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mu_);
  absl::Status CheckHasNoSuccessor() const;

  const StateOptions options_;
  StateFolder& folder_;
  const TaskParts task_;
  Roster& roster_;
  state::Manifest identity_;  // What all its manifests share.
  const Cancellation stopping_;

  // The locks are taken in this order.
  Mutex write_mu_;
  ChainWriter chain_ ABSL_GUARDED_BY(write_mu_);
  uint64_t chain_withdrawals_ ABSL_GUARDED_BY(write_mu_) = 0;

  Mutex files_mu_;
  RosterJournal journal_ ABSL_GUARDED_BY(files_mu_);
  bool has_journal_ ABSL_GUARDED_BY(files_mu_) = false;
  bool is_final_ ABSL_GUARDED_BY(files_mu_) = false;
  std::optional<state::Manifest> published_ ABSL_GUARDED_BY(files_mu_);
  uint64_t num_manifests_ ABSL_GUARDED_BY(files_mu_) = 0;
  uint64_t epoch_ ABSL_GUARDED_BY(files_mu_);
  // A snapshot that began before one is not published.
  uint64_t withdrawals_ ABSL_GUARDED_BY(files_mu_) = 0;

  // The roster takes this one under its own.
  mutable Mutex mu_;
  CondVar changed_;
  bool has_roster_changed_ ABSL_GUARDED_BY(mu_) = false;
  bool takes_snapshots_ ABSL_GUARDED_BY(mu_);
  bool is_ending_ ABSL_GUARDED_BY(mu_) = false;
  KeptStateSnapshot stats_ ABSL_GUARDED_BY(mu_);

  std::thread snapshot_thread_;
  std::thread roster_thread_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RESTART_STATE_PUBLISHER_H_
