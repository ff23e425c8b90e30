#ifndef TENSORD_LIB_EXECUTOR_RUN_SUSPENDER_H_
#define TENSORD_LIB_EXECUTOR_RUN_SUSPENDER_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "tensord/lib/executor/async_node.h"
#include "tensord/lib/executor/dataflow.h"
#include "tensord/lib/executor/suspended_run.h"
#include "tensord/platform/mutex.h"

namespace tensord {

// Lets a run that only waits go on in another process. That is one whose unfinished nodes are all
// receives, or calls that are blocked on a queue, an accumulator or the like. None of those has
// changed anything yet, so each can begin again. It serves one run. Thread-safe.
class RunSuspender {
 public:
  // Before the run starts, which then goes on from there.
  void ResumeFrom(SuspendedRun run) { resumed_ = std::move(run); }

  // Fails unless the run could be suspended just now. Otherwise gives a number that changes
  // whenever the run has done anything.
  absl::StatusOr<uint64_t> Check();
  // The run itself goes on waiting, so the caller must see to it that nothing wakes it.
  absl::StatusOr<SuspendedRun> Suspend();

  // The rest are for the run's owner. The parts last until End.
  struct Parts {
    const Plan& plan;
    const StepContext& step;
    Dataflow& flow;
    FinishedNodeQueue& finished_queue;
    const std::deque<AsyncNode>& nodes;
    const std::vector<AsyncNode*>& spare_nodes;
  };
  // In place of Dataflow::Start.
  absl::Status Start(const Parts& parts);
  void NoteTurn() { ++num_turns_; }
  void NoteAsyncKernel(const AsyncNode& async);
  void End();

 private:
  // Calls `visit` with the unfinished nodes, if the run can be suspended. It stays idle meanwhile.
  absl::Status WhileSuspendable(
      absl::FunctionRef<absl::Status(const Parts&, absl::Span<const AsyncNode* const>)> visit);

  // The owner's. Others read them only while the run is idle.
  std::optional<SuspendedRun> resumed_;
  uint64_t num_turns_ = 0;
  // A cancellation may end a blocked call at any time, and empty its own inputs.
  absl::flat_hash_map<const AsyncNode*, std::vector<Tensor>> inputs_of_calls_;

  Mutex mu_;
  std::optional<Parts> parts_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_RUN_SUSPENDER_H_
