#include "tensord/runtime/worker/partial_run_mgr.h"

#include <utility>

namespace tensord {

std::shared_ptr<GraphRun> PartialRunMgr::Join(
    StepId step, absl::FunctionRef<std::shared_ptr<GraphRun>()> create) {
  std::shared_ptr<GraphRun> run;
  {
    MutexLock lock(mu_);
    std::shared_ptr<GraphRun>& known = runs_[step].run;
    if (!known) known = create();
    run = known;
  }
  Cancellation::Subscription subscription =
      run->cancellation().OnCancel([this, step](const absl::Status& /*why*/) { Forget(step); });
  MutexLock lock(mu_);
  if (const auto entry = runs_.find(step); entry != runs_.end()) {
    std::swap(entry->second.forget_on_cancel, subscription);
  }
  return run;
}

bool PartialRunMgr::Contains(StepId step) {
  MutexLock lock(mu_);
  return runs_.contains(step);
}

void PartialRunMgr::Forget(StepId step) {
  Runs::node_type removed;  // Destroyed after the lock is released.
  MutexLock lock(mu_);
  removed = runs_.extract(step);
}

}  // namespace tensord
