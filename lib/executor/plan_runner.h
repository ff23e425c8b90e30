#ifndef TENSORD_LIB_EXECUTOR_PLAN_RUNNER_H_
#define TENSORD_LIB_EXECUTOR_PLAN_RUNNER_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/executor/plan.h"
#include "tensord/lib/executor/run_observer.h"
#include "tensord/platform/mutex.h"

namespace tensord {

class RunSuspender;

// Runs one plan, any number of times at once. Thread-safe.
class PlanRunner {
 public:
  // What the pointers lead to must last until the run is done.
  struct Request {
    // The run stops when `step.cancellation` is cancelled.
    StepContext step;
    // Whether the run cancels it with its first error. If not, the plan must not be able to wait.
    bool cancels_on_error = true;
    Rendezvous* rendezvous = nullptr;  // May be null if the plan has no edges.
    std::vector<Tensor> args;
    absl::Span<RunObserver* const> observers;
    bool report_allocations_upon_oom = false;
    RunSuspender* suspender = nullptr;
  };

  // `function` is the one whose body the plan is, if any.
  explicit PlanRunner(std::unique_ptr<const Plan> plan, std::string function = "");
  ~PlanRunner();

  const Plan& plan() const { return *plan_; }

  // `done` gets the values of the _Retval nodes or the first error, once no node is running or
  // waiting. This object must last until `done` is called, and may end within it.
  void Run(Request request, DoneWith<std::vector<Tensor>> done) const ABSL_LOCKS_EXCLUDED(mu_);

 private:
  class PlanRun;

  std::unique_ptr<PlanRun> TakeSpareRun() const ABSL_LOCKS_EXCLUDED(mu_);
  void Recycle(std::unique_ptr<PlanRun> run) const ABSL_LOCKS_EXCLUDED(mu_);

  const std::unique_ptr<const Plan> plan_;
  const std::string function_;
  mutable Mutex mu_;
  mutable std::vector<std::unique_ptr<PlanRun>> spare_runs_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_PLAN_RUNNER_H_
