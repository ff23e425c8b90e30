// The nodes that a run does not compute inline. It starts them and goes on with others, and each
// reports back through a queue when it has finished.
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

// The finished nodes of one run, whose outputs have yet to be passed on. The queue also decides
// which thread works on the run, its owner: a run with nothing to do is idle, and the first thread
// to push a node then becomes the owner. Thread-safe.
class FinishedNodeQueue {
 public:
  // The thread that starts the run is its first owner.
  explicit FinishedNodeQueue(Runnable& run) : run_(run) {}

  // Returns the run if it was idle. The caller then owns it, and must give it a time slice.
  [[nodiscard]] Runnable* Push(AsyncNode& async) ABSL_LOCKS_EXCLUDED(mu_);

  // For the owner. Each fills `nodes`, which must be empty. If there are none, the second leaves
  // the run idle and returns false, and the caller must not touch the run again.
  void Take(std::vector<AsyncNode*>& nodes) ABSL_LOCKS_EXCLUDED(mu_);
  bool TakeOrRelease(std::vector<AsyncNode*>& nodes) ABSL_LOCKS_EXCLUDED(mu_);

  // For any thread. No node is pushed until `inspect` returns, so it may read a run that is idle.
  void WhileLocked(absl::FunctionRef<void(bool is_idle)> inspect) ABSL_LOCKS_EXCLUDED(mu_);

 private:
  Runnable& run_;
  Mutex mu_;
  bool is_owned_ ABSL_GUARDED_BY(mu_) = true;
  std::vector<AsyncNode*> nodes_ ABSL_GUARDED_BY(mu_);
};

// An expensive kernel, an asynchronous one, a receive, or a node that found a variable busy. It
// pushes itself to the queue exactly once for each `Prepare` and start, and can then be used again.
class AsyncNode final : public OffloadedWork {
 public:
  explicit AsyncNode(FinishedNodeQueue& finished_queue) : finished_queue_(finished_queue) {}

  void Prepare(Dataflow::ReadyNode ready, const StepContext& step, bool is_timed);
  // Says that the node has just found a variable busy.
  void NoteBusyVariable();

  // The three ways to start. RunOffloaded computes a synchronous kernel; for any other node it only
  // reads the variables that its inputs refer to. If a variable is busy it returns at once, and
  // tries again on the pool when the variable is free.
  Runnable* RunOffloaded() override;
  void StartAsyncKernel();
  void StartReceive(Rendezvous& rendezvous, const Edge& edge);

  // In place of a start, for an owner that waits for the result: computes the kernel and pushes
  // nothing. If a variable is busy, the node has not run.
  void Compute();

  // The rest are for a node that has finished.
  Dataflow::ReadyNode ready() const { return ready_; }
  // If false, the node still has its inputs, and the owner must run it.
  bool has_run() const { return has_run_; }
  const absl::Status& status() const { return status_; }
  absl::Span<Tensor> outputs() { return absl::MakeSpan(outputs_); }
  // Of its last attempt. The start is zero unless it is timed.
  const RunObserver::Timing& timing() const { return timing_; }
  // When it first found a variable busy, or zero.
  int64_t busy_nanos() const { return busy_nanos_; }

  // When it was prepared, or zero unless it is timed. The owner may ask at any time.
  int64_t ready_nanos() const { return ready_nanos_; }

 private:
  class DoneCallback;

  bool is_timed() const { return ready_nanos_ != 0; }
  absl::Status Attempt(VariableWaiter* waiter);
  void End(absl::Status status);

  FinishedNodeQueue& finished_queue_;
  Dataflow::ReadyNode ready_;
  std::optional<Context> context_;
  absl::InlinedVector<Tensor, 1> outputs_;
  absl::Status status_;
  VariableWaiter waiter_;
  bool has_run_ = false;
  int64_t ready_nanos_ = 0;
  int64_t busy_nanos_ = 0;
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
