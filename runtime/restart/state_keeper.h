#ifndef TENSORD_RUNTIME_RESTART_STATE_KEEPER_H_
#define TENSORD_RUNTIME_RESTART_STATE_KEEPER_H_

#include <memory>
#include <optional>
#include <vector>

#include "tensord/platform/completion.h"
#include "tensord/runtime/core/probation.h"
#include "tensord/runtime/core/roster.h"
#include "tensord/runtime/core/snapshot.h"
#include "tensord/runtime/restart/job_witnesses.h"
#include "tensord/runtime/restart/left_state.h"
#include "tensord/runtime/restart/state_options.h"
#include "tensord/runtime/restart/state_publisher.h"

namespace tensord {

// A task's state from one of its processes to the next (docs/restarts.md). It is opened, the task's
// parts are made as it says, and it is resumed and started before they serve. Calls block, and are
// for one thread at a time, except Describe.
class StateKeeper {
 public:
  // Reads what the predecessor has left. If that is refused, it says why in the log. Only a folder
  // that cannot be used is an error.
  static absl::StatusOr<std::unique_ptr<StateKeeper>> Open(StateOptions options,
                                                           TaskIdentity identity);
  ~StateKeeper() { Stop(); }

  // For making the task's parts, which it must outlive.
  void Configure(TaskEnv& env, Worker::Options& worker);
  // False if the state turns out to be unusable. Then destroy the parts, and make them anew.
  bool Resume(const TaskParts& task);
  // Claims the state, so that no other process can have it, and begins the snapshots. The sessions
  // count as connected for `grace`.
  absl::Status Start(const TaskParts& task, absl::Duration grace);
  // Before the task's parts stop. It may be called again.
  void Stop();

  // Whether there is a job to leave the state to. If not it is deleted, and if so a successor waits
  // until HandOver has ended, or Stop.
  bool BeginLeaving();
  // For a task in which nothing happens any more.
  absl::Status HandOver(const std::vector<SuspendedStep>& steps);

  KeptStateSnapshot Describe() const;

 private:
  StateKeeper(StateOptions options, TaskIdentity identity, std::unique_ptr<StateFolder> folder);

  void Refuse(const absl::Status& why);
  void BeginProbation();
  void Judge(const JobWitnesses& witnesses);
  void ReportResumed();

  const StateOptions options_;
  const TaskIdentity identity_;
  const std::unique_ptr<StateFolder> folder_;
  Roster roster_;
  Probation probation_;

  std::optional<LeftState> left_;  // Until Start.
  uint64_t kills_ = 0;
  KeptStateSnapshot origin_;
  const std::shared_ptr<CallerConnection> absent_callers_ = std::make_shared<CallerConnection>();
  Timer::Alarm end_of_grace_;

  std::optional<TaskParts> task_;
  const Cancellation stopping_;
  InFlight judging_;
  std::unique_ptr<StatePublisher> publisher_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RESTART_STATE_KEEPER_H_
