#ifndef TENSORD_RUNTIME_RPC_ABSENCE_H_
#define TENSORD_RUNTIME_RPC_ABSENCE_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "absl/time/time.h"
#include "tensord/runtime/core/restarting_peer.h"
#include "tensord/runtime/rpc/linked_worker.h"

namespace tensord {

// Whether another task is away between two of its processes, and the watch for its return.
// Thread-safe.
class Absence : public std::enable_shared_from_this<Absence> {
 public:
  enum class Stage {
    kPresent,
    kLeaving,  // It still answers, but should get no new step.
    kAway,
  };
  struct State {
    Stage stage = Stage::kPresent;
    // Unless it is present, cancelled when this absence ends: with UNAVAILABLE if it is given up
    // on.
    std::optional<Cancellation> end;
    uint64_t changes = 0;  // Of the stage.
  };

  // It is waited for no longer than `patience`.
  Absence(std::shared_ptr<LinkedWorker> task, absl::Duration patience)
      : task_(std::move(task)), patience_(patience) {}

  State state() const;
  std::optional<absl::Duration> length() const;

  // The task has said so, or its link has broken.
  void Begin(Stage stage);
  // As Begin(kAway), for a task that cannot be reached. It does nothing once the task has been
  // given up on, until that has answered again.
  void Suspect();
  void NoteAnswer();
  // The task will have no successor that is worth waiting for.
  void Cancel();

  // As in RestartingPeer.
  Cancellation EndOfLife();

 private:
  void Watch(const Cancellation& end);
  void OnAnswer(const Cancellation& end);
  void Retry(const Cancellation& end);
  void GiveUp(const Cancellation& end);
  void Close(bool gives_up) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  const std::shared_ptr<LinkedWorker> task_;
  const absl::Duration patience_;

  mutable Mutex mu_;
  State state_ ABSL_GUARDED_BY(mu_);
  std::chrono::steady_clock::time_point began_ ABSL_GUARDED_BY(mu_);
  Timer::Alarm give_up_ ABSL_GUARDED_BY(mu_);
  // The latest news since the task was last asked. A successor may leave as soon as it has
  // answered.
  Stage news_ ABSL_GUARDED_BY(mu_) = Stage::kPresent;
  bool has_given_up_ ABSL_GUARDED_BY(mu_) = false;
  RestartingPeer::Life life_ ABSL_GUARDED_BY(mu_);
  Cancellation end_of_life_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_ABSENCE_H_
