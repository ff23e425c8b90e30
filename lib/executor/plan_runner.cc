#include "tensord/lib/executor/plan_runner.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>

#include "absl/base/optimization.h"
#include "absl/strings/match.h"
#include "tensord/lib/executor/async_node.h"
#include "tensord/lib/executor/compute_kernel.h"
#include "tensord/lib/executor/dataflow.h"
#include "tensord/lib/executor/deferred_math.h"
#include "tensord/lib/executor/edge_values.h"
#include "tensord/lib/executor/oom_report.h"
#include "tensord/lib/executor/run_probe.h"
#include "tensord/lib/executor/run_suspender.h"
#include "tensord/lib/executor/run_tracer.h"
#include "tensord/lib/executor/time_slice.h"
#include "tensord/lib/framework/variable_lock.h"
#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/ir/node_origin.h"
#include "tensord/platform/batch.h"
#include "tensord/platform/exception_status.h"
#include "tensord/platform/monotonic_clock.h"

namespace tensord {
namespace {

using Kind = Plan::Kind;
using ReadyNode = Dataflow::ReadyNode;

constexpr size_t kMaxSpareRuns = 16;
// A node with inputs this small is taken to cost TimeSlice::kSmallNodeNanos.
constexpr int64_t kMaxSmallNodeElements = 64;
// Cheap nodes that are ready together form a group, which idle threads help to compute. Below this
// cost a node is not grouped: it gains less from another core than it loses in cache misses.
constexpr int64_t kMinGroupedNanos = 3'000;
// Groups are kept short, since no send leaves while one runs.
constexpr int64_t kMaxGroupNanos = 500'000;
// An error names the node that failed, and the calls that led to it from this depth outwards.
constexpr int kMaxNamedCallDepth = 8;

// Most kernels fit in two cache lines. Prefetching null would cost a walk of the page tables.
void Prefetch(const Kernel* kernel) {
  if (kernel == nullptr) return;
  __builtin_prefetch(kernel);
  __builtin_prefetch(reinterpret_cast<const char*>(kernel) + ABSL_CACHELINE_SIZE);
}

[[gnu::noinline]] absl::Status TryToReadRefs(ReadyNode ready) {
  return ReadRefInputs(ready.node(), ready.inputs(), /*waiter=*/nullptr).status();
}

absl::Status CheckForwarded(const Plan::Node& node, const Tensor& value) {
  return IsRef(value) && !node.keeps_refs ? CheckInitialized(value) : absl::OkStatus();
}

absl::StatusOr<int> ChooseOutput(const Plan::Node& node, const Tensor& selector) {
  if (selector.rank() != 0) {
    return InvalidArgument("The second input must be a scalar, but it has shape ",
                           selector.shape());
  }
  if (node.kind == Kind::kSwitch) return selector.scalar<bool>() ? 1 : 0;
  const int32_t index = selector.scalar<int32_t>();
  return index >= 0 && index < node.num_outputs ? index : node.num_outputs - 1;
}

}  // namespace

// The state of one run, which is reused for later ones. Only the thread that owns the run touches
// it: see FinishedNodeQueue.
class PlanRunner::PlanRun final : public Runnable {
 public:
  explicit PlanRun(const PlanRunner& runner)
      : runner_(runner), plan_(runner.plan()), flow_(plan_), outputs_(plan_.max_outputs) {}

  // The run then owns itself until it is done.
  void Start(Request&& request, DoneWith<std::vector<Tensor>>&& done);

  ThreadPool& pool() const override { return *request_->step.pool; }
  void RunDuring(TimeSlice& slice) override;

 private:
  bool is_observed() const { return !request_->observers.empty(); }

  // Returns false if the slice ended first. Calls are a good part of what a small node costs, so
  // all that this calls is inlined, except the rarer paths that are marked below.
  [[gnu::flatten]] bool RunReadyNodes(TimeSlice& slice);
  void Run(ReadyNode ready, TimeSlice& slice);
  [[gnu::noinline]] void FailOrWait(ReadyNode ready, absl::Status error);
  void AwaitVariable(ReadyNode ready);
  absl::Status RunNode(ReadyNode ready, TimeSlice& slice);
  absl::Status RunKernel(ReadyNode ready, TimeSlice& slice);
  absl::Status RunSwitch(ReadyNode ready);
  absl::Status RunMerge(ReadyNode ready);
  absl::Status RunForwarder(ReadyNode ready);
  [[gnu::noinline]] absl::Status RunTransfer(ReadyNode ready);
  [[gnu::noinline]] absl::Status RunArg(ReadyNode ready);
  [[gnu::noinline]] absl::Status RunRetval(ReadyNode ready);
  absl::Status Skip(ReadyNode ready);

  [[gnu::noinline]] absl::Status Observe(ReadyNode ready, const Tensor* outputs) const;
  absl::Status Finish(ReadyNode ready, Tensor* outputs);
  absl::Status CheckAndFinish(ReadyNode ready, Tensor* outputs);

  [[gnu::noinline]] AsyncNode& MakeAsyncNode(ReadyNode ready);
  [[gnu::noinline]] void RunGroupIfDue(TimeSlice& slice);
  [[gnu::noinline]] void OffloadExpensiveNodes(TimeSlice& slice);
  [[gnu::noinline]] void FinishAsyncNodes(TimeSlice& slice);
  void Resume(ReadyNode ready, TimeSlice& slice);
  absl::Status FinishAsyncNode(AsyncNode& async);

  [[gnu::noinline]] void NoticeCancellation();
  void FailAt(const Plan::Node& node, absl::Status error);
  void Fail(const absl::Status& error);
  void End();

  const PlanRunner& runner_;
  const Plan& plan_;
  Dataflow flow_;
  std::vector<Tensor> outputs_;  // Those of the node that is running inline.
  RunObserver::Timing timing_;   // Likewise, if timed. A zero end means now.
  // For observers, or for a trace. Only the former change how nodes run.
  bool is_timed_ = false;

  std::optional<Request> request_;
  DoneWith<std::vector<Tensor>> done_;
  std::vector<Tensor> results_;
  absl::Status status_;

  FinishedNodeQueue finished_queue_{*this};
  std::deque<AsyncNode> async_nodes_;
  std::vector<AsyncNode*> spare_nodes_;
  std::vector<AsyncNode*> expensive_nodes_;  // Not yet started.
  // Nodes of this level that are too cheap to offload singly, but may be worth sharding together.
  std::vector<AsyncNode*> group_;
  int64_t group_nanos_ = 0;
  std::vector<AsyncNode*> finished_nodes_;
  int num_outstanding_ = 0;  // Started, and their outputs not yet passed on.

  RunProbe probe_{plan_, runner_.function_, finished_queue_, async_nodes_, spare_nodes_};
  RunTracer tracer_{plan_, runner_.function_};
};

void PlanRunner::PlanRun::Start(Request&& request, DoneWith<std::vector<Tensor>>&& done) {
  request_.emplace(std::move(request));
  done_ = std::move(done);
  results_.resize(plan_.num_results);
  probe_.Begin(request_->step);
  tracer_.Begin(request_->step);
  if (request_->suspender == nullptr) {
    flow_.Start();
  } else if (const absl::Status started = request_->suspender->Start(
                 {plan_, request_->step, flow_, finished_queue_, async_nodes_, spare_nodes_});
             !started.ok()) {
    Fail(started);
  }
  TimeSlice::Wake(*this);
}

void PlanRunner::PlanRun::RunDuring(TimeSlice& slice) {
  if (request_->suspender != nullptr) request_->suspender->NoteTurn();
  while (true) {
    is_timed_ = tracer_.Update() || is_observed();
    NoticeCancellation();
    FinishAsyncNodes(slice);
    if (!RunReadyNodes(slice)) {
      slice.Postpone(*this);
      return;
    }
    if (!expensive_nodes_.empty()) {
      // Finished nodes may lead to sends, which should not wait behind slow work.
      if (num_outstanding_ > 0) finished_queue_.Take(finished_nodes_);
      if (!finished_nodes_.empty()) continue;
      OffloadExpensiveNodes(slice);
    }
    if (num_outstanding_ == 0) {
      End();
      return;
    }
    if (!finished_queue_.TakeOrRelease(finished_nodes_)) return;
  }
}

bool PlanRunner::PlanRun::RunReadyNodes(TimeSlice& slice) {
  while (status_.ok() && flow_.HasReady()) {
    const ReadyNode ready = flow_.TakeReady();
    Prefetch(ready.node().upcoming_kernel);
    slice.AddEstimatedWork(TimeSlice::kSmallNodeNanos);
    if (ABSL_PREDICT_FALSE(is_timed_)) timing_ = {MonotonicNanos(), 0, CurrentThreadId()};
    Run(ready, slice);
    if (ABSL_PREDICT_FALSE(!group_.empty())) RunGroupIfDue(slice);
    if (slice.is_clock_check_due() && slice.CheckClock(MonotonicNanos())) {
      NoticeCancellation();
      finished_queue_.Take(finished_nodes_);
      FinishAsyncNodes(slice);
      OffloadExpensiveNodes(slice);
      if (slice.is_over()) return false;
    }
  }
  return true;
}

void PlanRunner::PlanRun::Run(ReadyNode ready, TimeSlice& slice) {
  absl::Status error = CatchExceptions([&] { return RunNode(ready, slice); });
  if (ABSL_PREDICT_FALSE(!error.ok())) FailOrWait(ready, std::move(error));
}

void PlanRunner::PlanRun::FailOrWait(ReadyNode ready, absl::Status error) {
  if (!IsVariableBusy(error)) return FailAt(ready.node(), std::move(error));
  // This may be a network thread, so the node waits for its variable elsewhere.
  for (Tensor& output : outputs_) output.Reset();
  AwaitVariable(ready);
}

void PlanRunner::PlanRun::AwaitVariable(ReadyNode ready) {
  expensive_nodes_.emplace_back(&MakeAsyncNode(ready))->NoteBusyVariable();
}

absl::Status PlanRunner::PlanRun::RunNode(ReadyNode ready, TimeSlice& slice) {
  switch (ready.node().kind) {
    case Kind::kKernel:
    case Kind::kAsyncKernel:
      return ready.is_dead() ? Skip(ready) : RunKernel(ready, slice);
    case Kind::kNoOp:
      return ready.is_dead() ? Skip(ready) : Finish(ready, nullptr);
    case Kind::kControlTrigger:
      return Finish(ready, nullptr);
    case Kind::kSwitch:
    case Kind::kSwitchN:
      return ready.is_dead() ? Skip(ready) : RunSwitch(ready);
    case Kind::kMerge:
      return RunMerge(ready);
    case Kind::kForward:
    case Kind::kEnter:
    case Kind::kExit:
    case Kind::kNextIteration:
      return RunForwarder(ready);
    case Kind::kSend:
    case Kind::kRecv:
      return RunTransfer(ready);
    case Kind::kRetval:
      return RunRetval(ready);
    case Kind::kArg:
      return ready.is_dead() ? Skip(ready) : RunArg(ready);
  }
  return Internal("The plan has a node of no known kind");
}

absl::Status PlanRunner::PlanRun::RunKernel(ReadyNode ready, TimeSlice& slice) {
  const Plan::Node& node = ready.node();
  const absl::Span<Tensor> inputs = ready.inputs();
  for (const Tensor& input : inputs) {
    if (ABSL_PREDICT_TRUE(!IsRef(input))) continue;
    RETURN_IF_ERROR(TryToReadRefs(ready));
    break;
  }
  if (node.kind == Kind::kAsyncKernel) {
    AsyncNode& async = MakeAsyncNode(ready);
    if (request_->suspender != nullptr) request_->suspender->NoteAsyncKernel(async);
    ++num_outstanding_;
    async.StartAsyncKernel();
    return absl::OkStatus();
  }
  const int64_t input_size = TotalElements(inputs);
  const bool reads_deferred = node.may_read_deferred && HasDeferred(inputs);
  if (ABSL_PREDICT_FALSE(reads_deferred || input_size >= kMinDeferredElements) && node.may_defer &&
      !is_observed()) {
    outputs_[0] = TryToDefer(node, inputs);
    if (outputs_[0].has_value()) return Finish(ready, outputs_.data());
  }
  if (reads_deferred || !node.cost.IsCheap(input_size)) {
    expensive_nodes_.push_back(&MakeAsyncNode(ready));
    return absl::OkStatus();
  }
  if (input_size > kMaxSmallNodeElements) {
    const int64_t nanos = node.cost.EstimateNanos(input_size);
    if (nanos >= kMinGroupedNanos && !(group_.empty() && flow_.IsLevelTaken())) {
      group_.push_back(&MakeAsyncNode(ready));
      group_nanos_ += nanos;
      return absl::OkStatus();
    }
    slice.AddEstimatedWork(nanos);
  }
  const absl::Span<Tensor> outputs(outputs_.data(), node.num_outputs);
  Context context(request_->step, *node.device, inputs, outputs, ready.position());
  if (slice.is_clock_check_due()) {
    RETURN_IF_ERROR(ComputeTimed(node, context, outputs));
  } else {
    RETURN_IF_ERROR(ComputeKernel(node, context));
    node.cost.RecordUntimedRun(TotalElements(outputs));
  }
  for (Tensor& input : inputs) input.Reset();
  return CheckAndFinish(ready, outputs.data());
}

absl::Status PlanRunner::PlanRun::RunSwitch(ReadyNode ready) {
  const absl::Span<Tensor> inputs = ready.inputs();
  if (IsRef(inputs[1])) RETURN_IF_ERROR(TryToReadRefs(ready));
  ASSIGN_OR_RETURN(const int chosen, ChooseOutput(ready.node(), inputs[1]));
  outputs_[chosen] = std::move(inputs[0]);
  inputs[1].Reset();
  return Finish(ready, outputs_.data());
}

absl::Status PlanRunner::PlanRun::RunMerge(ReadyNode ready) {
  const int chosen = ready.chosen_input();
  Tensor& value = ready.inputs()[chosen];
  if (!value.has_value()) return Skip(ready);
  RETURN_IF_ERROR(CheckForwarded(ready.node(), value));
  outputs_[0] = std::move(value);
  if (ready.node().tells_its_choice || is_observed()) outputs_[1] = Tensor::Scalar<int32_t>(chosen);
  return Finish(ready, outputs_.data());
}

absl::Status PlanRunner::PlanRun::RunForwarder(ReadyNode ready) {
  const Plan::Node& node = ready.node();
  Tensor& value = ready.inputs()[0];
  if (ready.is_dead()) {
    value.Reset();
  } else {
    RETURN_IF_ERROR(CheckForwarded(node, value));
    if (is_observed()) RETURN_IF_ERROR(Observe(ready, &value));
  }
  if (node.kind == Kind::kExit) return flow_.FinishExit(ready, value);
  if (node.kind == Kind::kEnter) {
    flow_.FinishEnter(ready, value);
  } else if (node.kind == Kind::kNextIteration) {
    flow_.FinishNextIteration(ready, value);
  } else {
    flow_.Finish(ready, &value, ready.is_dead());
  }
  return absl::OkStatus();
}

// A _Send or _Recv runs even when dead, because the other end is waiting.
absl::Status PlanRunner::PlanRun::RunTransfer(ReadyNode ready) {
  const Plan::Node& node = ready.node();
  Rendezvous& rendezvous = *request_->rendezvous;
  if (node.kind == Kind::kRecv) {
    AsyncNode& async = MakeAsyncNode(ready);
    ++num_outstanding_;
    async.StartReceive(rendezvous, plan_.edges[node.index]);
    return absl::OkStatus();
  }
  Tensor& value = ready.inputs()[0];
  if (ready.is_dead()) value.Reset();
  if (IsRef(value)) RETURN_IF_ERROR(TryToReadRefs(ready));
  RETURN_IF_ERROR(
      rendezvous.Send(plan_.edges[node.index], ready.edge_position(), std::move(value)));
  return ready.is_dead() ? Skip(ready) : Finish(ready, nullptr);
}

absl::Status PlanRunner::PlanRun::RunArg(ReadyNode ready) {
  const size_t index = ready.node().index;
  if (index >= request_->args.size()) return InvalidArgument("There is no argument ", index);
  outputs_[0] = std::move(request_->args[index]);
  return CheckAndFinish(ready, outputs_.data());
}

absl::Status PlanRunner::PlanRun::RunRetval(ReadyNode ready) {
  const int index = ready.node().index;
  if (ready.is_dead()) {
    return InvalidArgument("Retval[", index, "] does not have value: its branch was not taken");
  }
  RETURN_IF_ERROR(TryToReadRefs(ready));
  results_[index] = std::move(ready.inputs()[0]);
  return Finish(ready, nullptr);
}

absl::Status PlanRunner::PlanRun::Skip(ReadyNode ready) {
  for (Tensor& input : ready.inputs()) input.Reset();
  flow_.Finish(ready, outputs_.data(), /*is_dead=*/true);
  return absl::OkStatus();
}

absl::Status PlanRunner::PlanRun::Observe(ReadyNode ready, const Tensor* outputs) const {
  RunObserver::Timing timing = timing_;
  if (timing.end_nanos == 0) timing.end_nanos = MonotonicNanos();
  const Plan::Node& node = ready.node();
  if (tracer_.is_on()) tracer_.NodeFinished(node, timing);
  for (RunObserver* observer : request_->observers) {
    RETURN_IF_ERROR(
        observer->NodeFinished(*node.info, timing, absl::MakeConstSpan(outputs, node.num_outputs)));
  }
  return absl::OkStatus();
}

absl::Status PlanRunner::PlanRun::Finish(ReadyNode ready, Tensor* outputs) {
  if (ABSL_PREDICT_FALSE(is_timed_)) RETURN_IF_ERROR(Observe(ready, outputs));
  flow_.Finish(ready, outputs, /*is_dead=*/false);
  return absl::OkStatus();
}

absl::Status PlanRunner::PlanRun::CheckAndFinish(ReadyNode ready, Tensor* outputs) {
  const Plan::Node& node = ready.node();
  if (node.num_outputs > 0 &&
      (node.plain_output == DataType::kInvalid || outputs[0].dtype() != node.plain_output)) {
    RETURN_IF_ERROR(
        CheckOutputs(node.info->types->outputs, absl::MakeConstSpan(outputs, node.num_outputs)));
  }
  return Finish(ready, outputs);
}

AsyncNode& PlanRunner::PlanRun::MakeAsyncNode(ReadyNode ready) {
  if (spare_nodes_.empty()) spare_nodes_.push_back(&async_nodes_.emplace_back(finished_queue_));
  AsyncNode& async = *spare_nodes_.back();
  spare_nodes_.pop_back();
  async.Prepare(ready, request_->step, is_timed_);
  return async;
}

// A group is computed before the next level begins, and its outputs are passed on in order. So the
// run stays breadth first.
void PlanRunner::PlanRun::RunGroupIfDue(TimeSlice& slice) {
  if (!flow_.IsLevelTaken() && group_nanos_ < kMaxGroupNanos) return;
  const int count = static_cast<int>(group_.size());
  if (group_nanos_ < NodeCost::kCheapNanos) {
    for (AsyncNode* async : group_) async->Compute();
  } else {
    BatchScope::Flush();
    pool().RunShards(count, [&](int i) { group_[i]->Compute(); });
  }
  slice.AddEstimatedWork(std::exchange(group_nanos_, 0));
  num_outstanding_ += count;
  finished_nodes_.swap(group_);
  FinishAsyncNodes(slice);
}

void PlanRunner::PlanRun::OffloadExpensiveNodes(TimeSlice& slice) {
  if (expensive_nodes_.empty()) return;
  BatchScope::Flush();
  // The longest chain goes first, since the step lasts at least as long as that does.
  std::stable_sort(expensive_nodes_.begin(), expensive_nodes_.end(),
                   [](const AsyncNode* a, const AsyncNode* b) {
                     return a->ready().node().info->height > b->ready().node().info->height;
                   });
  num_outstanding_ += static_cast<int>(expensive_nodes_.size());
  for (AsyncNode* async : expensive_nodes_) slice.Offload(*async, pool());
  expensive_nodes_.clear();
}

void PlanRunner::PlanRun::FinishAsyncNodes(TimeSlice& slice) {
  for (AsyncNode* async : finished_nodes_) {
    if (tracer_.is_on()) tracer_.NodeReturned(*async);
    if (status_.ok() && !async->has_run()) {
      Resume(async->ready(), slice);
    } else if (status_.ok()) {
      if (absl::Status error = CatchExceptions([&] { return FinishAsyncNode(*async); });
          !error.ok()) {
        FailAt(async->ready().node(), std::move(error));
      }
    }
    for (Tensor& output : async->outputs()) output.Reset();
    spare_nodes_.push_back(async);
  }
  num_outstanding_ -= static_cast<int>(finished_nodes_.size());
  finished_nodes_.clear();
}

// For a node that came back without having run: a kernel of a group that found its variable busy,
// or another kind of node that was offloaded only to read the variables among its inputs.
void PlanRunner::PlanRun::Resume(ReadyNode ready, TimeSlice& slice) {
  if (ready.node().kind == Kind::kKernel) return AwaitVariable(ready);
  if (is_timed_) timing_ = {MonotonicNanos(), 0, CurrentThreadId()};
  Run(ready, slice);
}

absl::Status PlanRunner::PlanRun::FinishAsyncNode(AsyncNode& async) {
  const ReadyNode ready = async.ready();
  timing_ = async.timing();
  if (ready.node().kind == Kind::kRecv) {
    if (!async.status().ok()) {
      Fail(async.status());  // It is about another task or the whole step, not this node.
      return absl::OkStatus();
    }
    if (ready.is_dead()) return Skip(ready);
    if (!async.outputs()[0].has_value()) return Finish(ready, async.outputs().data());
  }
  RETURN_IF_ERROR(async.status());
  return CheckAndFinish(ready, async.outputs().data());
}

void PlanRunner::PlanRun::NoticeCancellation() {
  const Cancellation& cancellation = request_->step.cancellation;
  if (cancellation.cancelled()) Fail(cancellation.status());
}

void PlanRunner::PlanRun::FailAt(const Plan::Node& node, absl::Status error) {
  const int depth = request_->step.call_depth;
  if (depth < kMaxNamedCallDepth || !absl::EndsWith(error.message(), "]]")) {
    const tensorflow::NodeDef& def = *(*plan_.graph)[node.info->id].def;
    error = runner_.function_.empty() ? AtNode(error, def) : AtNodeOfFunction(error, def);
  }
  Fail(depth == 0 ? WithOomReport(error, flow_, request_->report_allocations_upon_oom) : error);
}

void PlanRunner::PlanRun::Fail(const absl::Status& error) {
  if (!status_.ok()) return;
  const Cancellation& cancellation = request_->step.cancellation;
  if (request_->cancels_on_error) cancellation.Cancel(error);
  status_ = cancellation.cancelled() ? cancellation.status() : error;
  for (std::vector<AsyncNode*>* unstarted : {&expensive_nodes_, &group_}) {
    spare_nodes_.insert(spare_nodes_.end(), unstarted->begin(), unstarted->end());
    unstarted->clear();
  }
  group_nanos_ = 0;
}

void PlanRunner::PlanRun::End() {
  if (const absl::Status stuck = flow_.Stop(); !stuck.ok()) Fail(stuck);
  absl::Status status = std::exchange(status_, absl::OkStatus());
  if (!status.ok()) {
    for (Tensor& output : outputs_) output.Reset();
    if (!runner_.function_.empty() && request_->step.call_depth <= kMaxNamedCallDepth) {
      status = InFunction(status, runner_.function_);
    }
  }
  if (tracer_.is_on()) tracer_.End();
  probe_.End();
  if (request_->suspender != nullptr) request_->suspender->End();
  request_.reset();
  std::vector<Tensor> results = std::exchange(results_, {});
  DoneWith<std::vector<Tensor>> done = std::exchange(done_, nullptr);
  runner_.Recycle(std::unique_ptr<PlanRun>(this));
  if (status.ok()) {
    done(std::move(results));
  } else {
    done(status);
  }
}

PlanRunner::PlanRunner(std::unique_ptr<const Plan> plan, std::string function)
    : plan_(std::move(plan)), function_(std::move(function)) {}
PlanRunner::~PlanRunner() = default;

void PlanRunner::Run(Request request, DoneWith<std::vector<Tensor>> done) const {
  TakeSpareRun().release()->Start(std::move(request), std::move(done));
}

std::unique_ptr<PlanRunner::PlanRun> PlanRunner::TakeSpareRun() const {
  MutexLock lock(mu_);
  if (spare_runs_.empty()) return std::make_unique<PlanRun>(*this);
  std::unique_ptr<PlanRun> run = std::move(spare_runs_.back());
  spare_runs_.pop_back();
  return run;
}

void PlanRunner::Recycle(std::unique_ptr<PlanRun> run) const {
  MutexLock lock(mu_);
  if (spare_runs_.size() < kMaxSpareRuns) spare_runs_.push_back(std::move(run));
}

}  // namespace tensord
