// Nodes that end while their run is doing something else.
#ifndef TENSORD_LIB_EXECUTOR_ASYNC_NODE_H_
#define TENSORD_LIB_EXECUTOR_ASYNC_NODE_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "tensord/lib/executor/dataflow.h"
#include "tensord/lib/executor/run_observer.h"
#include "tensord/lib/executor/time_slice.h"
#include "tensord/lib/framework/variable_lock.h"
#include "tensord/platform/mutex.h"

namespace tensord {

class AsyncNode;

// Where ended jobs wait for the thread that owns their run. It also decides which thread that is:
// whoever posts to an idle run owns it. Thread-safe.
class FinishedNodeQueue {
 public:
  // The run starts out owned.
  explicit FinishedNodeQueue(Runnable& run) : run_(run) {}

  // Returns the run if it was idle. The caller must then let it act.
  [[nodiscard]] Runnable* Push(AsyncNode& async) ABSL_LOCKS_EXCLUDED(mu_);

  // For the owner. Each fills `jobs`, which must be empty. If there are none, the second leaves
  // the run idle and returns false, and the caller must not touch the run again.
  void Take(std::vector<AsyncNode*>& nodes) ABSL_LOCKS_EXCLUDED(mu_);
  bool TakeOrRelease(std::vector<AsyncNode*>& nodes) ABSL_LOCKS_EXCLUDED(mu_);

  // For any thread. An idle run stays so until `look` returns, which may therefore read it.
  void Hold(absl::FunctionRef<void(bool is_idle)> look) ABSL_LOCKS_EXCLUDED(mu_);

 private:
  Runnable& run_;
  Mutex mu_;
  bool is_owned_ ABSL_GUARDED_BY(mu_) = true;
  std::vector<AsyncNode*> async_nodes_ ABSL_GUARDED_BY(mu_);
};

// An expensive kernel, an asynchronous one, a receive, or a node that found a variable busy. It
// posts itself to the inbox exactly once for each `Prepare` and start, and can then be used again.
class AsyncNode final : public OffloadedWork {
 public:
  explicit AsyncNode(FinishedNodeQueue& finished_queue) : finished_queue_(finished_queue) {}

  void Prepare(Dataflow::ReadyNode ready, const StepContext& step, bool is_observed);

  // The three ways to start. The first waits for busy variables, without a thread. For any node but
  // a synchronous kernel it only reads the references among the inputs.
  Runnable* RunOffloaded() override;
  void StartAsyncKernel();
  void StartReceive(Rendezvous& rendezvous, const Edge& edge);

  // For the run's owner, in place of a start: the job ends without being posted. It does not wait
  // for a variable.
  void Compute();

  // For a job that has ended.
  Dataflow::ReadyNode ready() const { return ready_; }
  // If not, the node has yet to run, and still has its inputs.
  bool has_run() const { return has_run_; }
  const absl::Status& status() const { return status_; }
  absl::Span<Tensor> outputs() { return absl::MakeSpan(outputs_); }
  const RunObserver::Timing& timing() const { return timing_; }

 private:
  class Ending;

  absl::Status Attempt(VariableWaiter* waiter);
  void End(absl::Status status);

  FinishedNodeQueue& finished_queue_;
  Dataflow::ReadyNode ready_;
  std::optional<Context> context_;
  absl::InlinedVector<Tensor, 1> outputs_;
  absl::Status status_;
  VariableWaiter waiter_;
  bool has_run_ = false;
  bool is_observed_ = false;
  RunObserver::Timing timing_;
};

inline int64_t TotalElements(absl::Span<const Tensor> tensors) {
  int64_t total = 0;
  for (const Tensor& tensor : tensors) total += tensor.num_elements();
  return total;
}

// Runs a synchronous kernel, and tells the node what it cost.
absl::Status ComputeTimed(const Plan::Node& node, Context& context,
                          absl::Span<const Tensor> outputs);

uint32_t CurrentThreadId();

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_ASYNC_NODE_H_
