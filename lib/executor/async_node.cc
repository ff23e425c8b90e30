#include "tensord/lib/executor/async_node.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <utility>

#include "tensord/lib/executor/compute_kernel.h"
#include "tensord/lib/executor/deferred_math.h"
#include "tensord/lib/executor/edge_values.h"
#include "tensord/platform/exception_status.h"
#include "tensord/platform/monotonic_clock.h"

namespace tensord {

Runnable* FinishedNodeQueue::Push(AsyncNode& async) {
  MutexLock lock(mu_);
  nodes_.push_back(&async);
  return std::exchange(is_owned_, true) ? nullptr : &run_;
}

void FinishedNodeQueue::Take(std::vector<AsyncNode*>& nodes) {
  MutexLock lock(mu_);
  nodes.swap(nodes_);
}

bool FinishedNodeQueue::TakeOrRelease(std::vector<AsyncNode*>& nodes) {
  MutexLock lock(mu_);
  nodes.swap(nodes_);
  is_owned_ = !nodes.empty();
  return is_owned_;
}

void FinishedNodeQueue::WhileLocked(absl::FunctionRef<void(bool is_idle)> inspect) {
  MutexLock lock(mu_);
  inspect(!is_owned_);
}

// Finishes the node. If it is destroyed uncalled, as by an exception, it does so with an error.
class AsyncNode::DoneCallback {
 public:
  explicit DoneCallback(AsyncNode* async) : node_(async) {}
  DoneCallback(DoneCallback&& other) noexcept : node_(std::exchange(other.node_, nullptr)) {}
  DoneCallback& operator=(DoneCallback&&) = delete;
  ~DoneCallback() {
    if (node_ != nullptr) (*this)(Internal("The node was abandoned before it had ended"));
  }

  void operator()(absl::Status status) {
    AsyncNode& async = *std::exchange(node_, nullptr);
    async.End(std::move(status));
    if (Runnable* run = async.finished_queue_.Push(async)) TimeSlice::Wake(*run);
  }

 private:
  AsyncNode* node_;
};

void AsyncNode::Prepare(Dataflow::ReadyNode ready, const StepContext& step, bool is_timed) {
  const Plan::Node& node = ready.node();
  ready_ = ready;
  outputs_.resize(node.num_outputs);
  context_.emplace(step, *node.device, ready.inputs(), outputs(), ready.position());
  status_ = absl::OkStatus();
  has_run_ = false;
  timing_.start_nanos = ready_nanos_ = is_timed ? MonotonicNanos() : 0;
  busy_nanos_ = 0;
}

void AsyncNode::NoteBusyVariable() {
  if (busy_nanos_ == 0) busy_nanos_ = MonotonicNanos();
}

Runnable* AsyncNode::RunOffloaded() {
  absl::Status status = Attempt(&waiter_);
  if (IsVariableBusy(status)) {
    NoteBusyVariable();
    for (Tensor& output : outputs_) output.Reset();
    waiter_.Park(context_->step().cancellation, [this] {
      context_->pool().Schedule([this] {
        if (Runnable* const run = RunOffloaded()) TimeSlice::Wake(*run);
      });
    });
    return nullptr;
  }
  waiter_.Leave();
  if (!status.ok() || ready_.node().kind == Plan::Kind::kKernel) End(std::move(status));
  return finished_queue_.Push(*this);
}

void AsyncNode::Compute() {
  if (absl::Status status = Attempt(nullptr); !IsVariableBusy(status)) End(std::move(status));
}

absl::Status AsyncNode::Attempt(VariableWaiter* waiter) {
  if (is_timed()) timing_.start_nanos = MonotonicNanos();
  RETURN_IF_ERROR(context_->step().cancellation.status());
  return CatchExceptions([&]() -> absl::Status {
    const Plan::Node& node = ready_.node();
    ASSIGN_OR_RETURN(const bool has_read, ReadRefInputs(node, ready_.inputs(), waiter));
    if (has_read) waiter_.Leave();  // While in a lock's queue it would hold up updates.
    if (node.kind != Plan::Kind::kKernel) return absl::OkStatus();
    context_->set_waiter(waiter);
    return node.may_read_deferred && HasDeferred(ready_.inputs())
               ? ComputeDeferred(node, *context_, ready_.inputs())
               : ComputeTimed(node, *context_, outputs_);
  });
}

void AsyncNode::StartAsyncKernel() {
  ready_.node().kernel->ComputeAsync(*context_, DoneCallback(this));
}

void AsyncNode::StartReceive(Rendezvous& rendezvous, const Edge& edge) {
  rendezvous.Recv(edge, ready_.edge_position(),
                  [this, end = DoneCallback(this)](absl::StatusOr<Tensor> value) mutable {
                    if (value.ok()) outputs_[0] = std::move(*value);
                    end(value.status());
                  });
}

void AsyncNode::End(absl::Status status) {
  for (Tensor& input : ready_.inputs()) input.Reset();
  status_ = std::move(status);
  has_run_ = true;
  if (is_timed()) {
    timing_.end_nanos = MonotonicNanos();
    timing_.thread = CurrentThreadId();
  }
}

absl::Status ComputeTimed(const Plan::Node& node, Context& context,
                          absl::Span<const Tensor> outputs) {
  const int64_t input_size = TotalElements(context.inputs());
  const int64_t start = MonotonicNanos();
  RETURN_IF_ERROR(ComputeKernel(node, context));
  node.cost.RecordTimedRun(input_size, TotalElements(outputs), MonotonicNanos() - start);
  return absl::OkStatus();
}

uint32_t CurrentThreadId() {
  thread_local const auto id = static_cast<uint32_t>(syscall(SYS_gettid));
  return id;
}

}  // namespace tensord
