#ifndef TENSORD_RUNTIME_WORKER_STEP_SUSPENSION_H_
#define TENSORD_RUNTIME_WORKER_STEP_SUSPENSION_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tensord/lib/executor/suspended_run.h"
#include "tensord/platform/mutex.h"
#include "tensord/runtime/worker/graph_run.h"

namespace tensord {

// A partition that was waiting when its task left.
struct SuspendedStep {
  std::string session;
  StepId id = 0;
  std::string graph;
  SuspendedRun run;
};

// The partitions that a task runs, for the sake of its successor, and those that it has from its
// predecessor. One of the latter goes on when its master repeats the RunGraph. Thread-safe.
class StepSuspension {
 public:
  // Lists the run while it lasts, which must not be longer than this object. `is_movable` if its
  // caller would repeat it.
  void Track(const std::shared_ptr<GraphRun>& run, const tensorflow::RunGraphRequest& request,
             bool is_movable);

  // Fails unless every run could be suspended just now. Otherwise gives a number that changes
  // whenever any has begun, ended or done anything.
  absl::StatusOr<uint64_t> Check();
  // As RemoteRendezvous::StopCalling, for the runs so far.
  void StopCalling();
  // Fails the runs that could not be suspended just now.
  void CancelOthers(const absl::Status& why);
  // With those from the predecessor that have yet to go on.
  absl::StatusOr<std::vector<SuspendedStep>> SuspendAll();

  // It is dropped when `step_table` is cancelled.
  void Adopt(SuspendedStep step, const Cancellation& step_table);

 private:
  struct Running {
    std::weak_ptr<GraphRun> run;
    std::string session;
    std::string graph;
    bool is_movable = false;
  };
  struct Adopted {
    SuspendedStep step;
    Cancellation::Subscription on_cancel;
  };
  using Key = std::pair<StepId, std::string>;  // With the graph's handle.

  std::vector<std::pair<std::shared_ptr<GraphRun>, Running>> Runs(uint64_t* changes = nullptr);
  std::optional<SuspendedRun> Take(const Key& key);

  Mutex mu_;
  absl::flat_hash_map<uint64_t, Running> running_ ABSL_GUARDED_BY(mu_);
  uint64_t changes_ ABSL_GUARDED_BY(mu_) = 0;
  std::map<Key, Adopted> adopted_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_WORKER_STEP_SUSPENSION_H_
