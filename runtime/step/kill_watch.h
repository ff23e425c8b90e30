#ifndef TENSORD_RUNTIME_STEP_KILL_WATCH_H_
#define TENSORD_RUNTIME_STEP_KILL_WATCH_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "tensord/runtime/core/restarting_peer.h"
#include "tensord/runtime/step/registered_partition.h"

namespace tensord {

// Tells whether a step has failed because one of its tasks was killed, and has come back from a
// snapshot. Its master then runs it again, so that the client sees no error.
class KillWatch {
 public:
  KillWatch() = default;
  // Before the step. The partitions' tasks must outlive this and its calls.
  explicit KillWatch(const RegisteredPartitions& partitions);

  // Whether any of them takes snapshots. If so, keep the step's inputs.
  bool active() const { return !lives_.empty(); }
  bool MayExplain(const absl::Status& failure) const {
    return active() && absl::IsUnavailable(failure);
  }
  // How often they had been killed before the step.
  uint64_t num_kills() const;
  // Cancels `step` if one turns out to have been killed, even before its part of the step began.
  void CancelOnKill(const Cancellation& step);
  // Waits for those that are away. `done` learns whether to run the step again.
  void AwaitVerdict(const Cancellation& cancellation, absl::AnyInvocable<void(bool)> done) const;

 private:
  std::vector<std::pair<RestartingPeer*, RestartingPeer::Life>> lives_;
  std::vector<Cancellation::Subscription> on_kills_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_STEP_KILL_WATCH_H_
