#ifndef TENSORD_RUNTIME_WORKER_PARTIAL_RUN_MGR_H_
#define TENSORD_RUNTIME_WORKER_PARTIAL_RUN_MGR_H_

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "tensord/runtime/worker/graph_run.h"

namespace tensord {

// A GraphRun that several RunGraph calls feed and fetch from. Thread-safe.
class PartialGraphRun : public std::enable_shared_from_this<PartialGraphRun> {
 public:
  explicit PartialGraphRun(std::shared_ptr<GraphRun> run) : run_(std::move(run)) {}

  // These are as in GraphRun. Only the last call waits for the partition to end.
  const Cancellation& cancellation() const { return run_->cancellation(); }
  void Serve(const CallOptions& options, const RunGraphRequestWrapper& request,
             RunGraphResponseWrapper& response, Done done);

 private:
  // Starts the executor unless it has started. `ended`, which may be null, gets its outcome.
  void Execute(Done ended);

  const std::shared_ptr<GraphRun> run_;
  Mutex mu_;
  bool started_ ABSL_GUARDED_BY(mu_) = false;
  std::optional<absl::Status> outcome_ ABSL_GUARDED_BY(mu_);
  std::vector<Done> awaiting_outcome_ ABSL_GUARDED_BY(mu_);
};

// Keeps a worker's partial runs from one RunGraph call to the next, until the step fails or is
// cleaned up: the last call may overtake an earlier one. Thread-safe.
class PartialRunMgr {
 public:
  // The step's run; `create` makes it on the first call.
  std::shared_ptr<PartialGraphRun> Join(StepId step,
                                        absl::FunctionRef<std::shared_ptr<GraphRun>()> create);
  bool Contains(StepId step);

 private:
  struct Entry {
    std::shared_ptr<PartialGraphRun> run;
    Cancellation::Subscription forget_on_cancel;
  };
  using Runs = absl::flat_hash_map<StepId, Entry>;

  void Forget(StepId step);

  Mutex mu_;
  Runs runs_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_WORKER_PARTIAL_RUN_MGR_H_
