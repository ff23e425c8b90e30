#ifndef TENSORD_RUNTIME_CORE_RESTARTING_PEER_H_
#define TENSORD_RUNTIME_CORE_RESTARTING_PEER_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/functional/any_invocable.h"
#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "tensord/lib/framework/cancellation.h"
#include "tensord/lib/framework/device.h"

namespace tensord {

// Whether such a task leaves its state to a successor, if it has --state_dir. The jobs that clients
// talk to or run their steps on hold nothing that a job cannot make again.
inline bool IsOfJobThatKeepsState(std::string_view task) {
  for (const std::string_view job :
       {"/job:worker/", "/job:chief/", "/job:master/", "/job:evaluator/"}) {
    if (absl::StartsWith(task, job)) return false;
  }
  return !task.empty();
}

inline constexpr std::string_view kForSuccessor = "type.googleapis.com/tensord.ForSuccessor";

// The outcome of a call or a receive that may be made again, once the task's successor is there.
// Either it has not begun, or the successor will go on with it.
inline absl::Status AsLeftForSuccessor(absl::Status status) {
  status.SetPayload(kForSuccessor, absl::Cord());
  return status;
}
inline absl::Status LeftForSuccessor() {
  return AsLeftForSuccessor(Unavailable("The task is restarting"));
}
inline bool IsLeftForSuccessor(const absl::Status& status) {
  return !status.ok() && status.GetPayload(kForSuccessor).has_value();
}

// Another task, which may go away and come back as the same incarnation. Its calls wait for that by
// themselves. Thread-safe.
class RestartingPeer {
 public:
  // A stretch of the task's time in which it has lost nothing.
  struct Life {
    Incarnation device = 0;
    uint64_t kills = 0;

    bool operator==(const Life& other) const {
      return device == other.device && kills == other.kills;
    }
  };

  virtual ~RestartingPeer() = default;

  // Waits until the task is there, and has a link if it can have one.
  virtual void AwaitLink(Incarnation device, const Cancellation& cancellation, Done done) = 0;

  // Nothing unless the task takes snapshots, or has gone back to one.
  virtual std::optional<Life> life() = 0;
  // It is cancelled when that life turns out to have ended.
  virtual Cancellation EndOfLife() = 0;
  // Waits until the task is there. `done` learns whether it has gone back to a snapshot since.
  virtual void CheckResumedSince(Life life, const Cancellation& cancellation,
                                 absl::AnyInvocable<void(bool)> done) = 0;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_CORE_RESTARTING_PEER_H_
