#include "tensord/lib/executor/run_suspender.h"

#include <string_view>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "tensord/lib/executor/step_resources.h"
#include "tensord/lib/framework/piecewise_value.h"
#include "tensord/lib/graph/ir/graph.h"

namespace tensord {
namespace {

// Until they end, these have taken and given nothing that the state of their resource leaves out.
constexpr std::string_view kRepeatableCalls[] = {
    "AccumulatorTakeGradient",
    "MutexLock",
    "QueueCloseV2",
    "QueueDequeueManyV2",
    "QueueDequeueUpToV2",
    "QueueDequeueV2",
    "QueueEnqueueManyV2",
    "QueueEnqueueV2",
    "ResourceAccumulatorTakeGradient",
    "SparseAccumulatorTakeGradient",
    "Stage",
    "StagePeek",
    "Unstage",
};

bool IsRepeatableCall(const Plan& plan, const Plan::Node& node) {
  return node.kind == Plan::Kind::kAsyncKernel &&
         absl::c_linear_search(kRepeatableCalls, (*plan.graph)[node.info->id].def->op());
}

// A held lock, for one, cannot.
absl::Status CheckCanLeaveTheTask(const Tensor& value) {
  if (value.dtype() != DataType::kVariant || PiecewiseValue::In(value) != nullptr) {
    return absl::OkStatus();
  }
  for (const Variant& element : value.span<Variant>()) {
    if (element.value()) RETURN_IF_ERROR(element.value()->Encode().status());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RunSuspender::Start(const Parts& parts) {
  {
    MutexLock lock(mu_);
    parts_.emplace(parts);
  }
  if (const std::optional<SuspendedRun> run = std::exchange(resumed_, std::nullopt)) {
    RETURN_IF_ERROR(LoadStepResources(*run, *parts.step.resources));
    return parts.flow.Resume(*run);
  }
  parts.flow.Start();
  return absl::OkStatus();
}

// Only the owner sets the parts, so it needs no lock to read them.
void RunSuspender::NoteAsyncKernel(const AsyncNode& async) ABSL_NO_THREAD_SAFETY_ANALYSIS {
  if (!parts_ || !IsRepeatableCall(parts_->plan, async.ready().node())) return;
  const absl::Span<const Tensor> inputs = async.ready().inputs();
  inputs_of_calls_[&async].assign(inputs.begin(), inputs.end());
}

void RunSuspender::End() {
  inputs_of_calls_.clear();
  MutexLock lock(mu_);
  parts_.reset();
}

absl::Status RunSuspender::WhileSuspendable(
    absl::FunctionRef<absl::Status(const Parts&, absl::Span<const AsyncNode* const>)> visit) {
  MutexLock lock(mu_);
  if (!parts_) return Unavailable("It is starting or ending");
  const Parts& run = *parts_;
  const auto examine = [&]() -> absl::Status {
    RETURN_IF_ERROR(run.step.cancellation.status());
    const absl::flat_hash_set<const AsyncNode*> spare(run.spare_nodes.begin(),
                                                      run.spare_nodes.end());
    std::vector<const AsyncNode*> unfinished;
    for (const AsyncNode& async : run.nodes) {
      if (spare.contains(&async)) continue;
      const Plan::Node& node = async.ready().node();
      if (node.kind != Plan::Kind::kRecv && !IsRepeatableCall(run.plan, node)) {
        return Unavailable("The node ", node.info->name, " has not ended");
      }
      unfinished.push_back(&async);
    }
    SuspendedRun resources;
    absl::Status status = CaptureStepResources(*run.step.resources, resources);
    for (const Tensor& value : resources.tensors) status.Update(CheckCanLeaveTheTask(value));
    run.flow.ForEachWaitingTensor([&](const Plan::NodeInfo& /*source*/, const Tensor& value) {
      status.Update(CheckCanLeaveTheTask(value));
    });
    return status.ok() ? visit(run, unfinished) : status;
  };
  absl::Status status;
  run.finished_queue.WhileLocked(
      [&](bool is_idle) { status = is_idle ? examine() : Unavailable("It is computing"); });
  return status;
}

absl::StatusOr<uint64_t> RunSuspender::Check() {
  uint64_t turns = 0;
  RETURN_IF_ERROR(WhileSuspendable([&](const Parts& /*run*/, auto /*unfinished*/) {
    turns = num_turns_;
    return absl::OkStatus();
  }));
  return turns;
}

absl::StatusOr<SuspendedRun> RunSuspender::Suspend() {
  SuspendedRun suspended;
  RETURN_IF_ERROR(WhileSuspendable([&](const Parts& run, auto nodes) -> absl::Status {
    std::vector<Dataflow::Unfinished> unfinished;
    for (const AsyncNode* async : nodes) {
      const bool is_call = async->ready().node().kind != Plan::Kind::kRecv;
      unfinished.emplace_back(async->ready(),
                              is_call ? inputs_of_calls_[async] : std::vector<Tensor>());
    }
    suspended = run.flow.Describe(unfinished);
    RETURN_IF_ERROR(CaptureStepResources(*run.step.resources, suspended));
    const Context context(run.step, *run.plan.infos.front().device, {}, {}, {});
    for (Tensor& value : suspended.tensors) {
      if (const PiecewiseValue* deferred = PiecewiseValue::In(value)) {
        ASSIGN_OR_RETURN(value, deferred->Evaluate(context));
      }
    }
    return absl::OkStatus();
  }));
  return suspended;
}

}  // namespace tensord
