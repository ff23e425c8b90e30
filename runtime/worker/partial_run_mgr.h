#ifndef TENSORD_RUNTIME_WORKER_PARTIAL_RUN_MGR_H_
#define TENSORD_RUNTIME_WORKER_PARTIAL_RUN_MGR_H_

#include <memory>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "tensord/runtime/worker/graph_run.h"

namespace tensord {

// Keeps a worker's partial runs from one RunGraph call to the next, until the step fails or is
// cleaned up: the last call may overtake an earlier one. Thread-safe.
class PartialRunMgr {
 public:
  struct Joined {
    // As GraphRun::Serve, for one of the step's calls. Only the last waits for the partition to
    // end.
    void Serve(const CallOptions& options, const RunGraphRequestWrapper& request,
               RunGraphResponseWrapper& response, Done done) const;

    std::shared_ptr<GraphRun> run;
    bool is_first = false;
  };

  // The step's run; `create` makes it on the first call.
  Joined Join(StepId step, absl::FunctionRef<std::shared_ptr<GraphRun>()> create);
  bool Contains(StepId step);

 private:
  struct Entry {
    std::shared_ptr<GraphRun> run;
    Cancellation::Subscription forget_on_cancel;
  };
  using Runs = absl::flat_hash_map<StepId, Entry>;

  void Forget(StepId step);

  Mutex mu_;
  Runs runs_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_WORKER_PARTIAL_RUN_MGR_H_
