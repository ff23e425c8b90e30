#include "tensord/runtime/worker/cluster_function_library_runtime.h"

#include <optional>
#include <string_view>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "tensord/runtime/core/peer_errors.h"
#include "tensord/runtime/step/kill_watch.h"
#include "tensord/runtime/step/partitioned_step.h"

namespace tensord {
namespace {

absl::Status BlameIfLost(std::string_view task, const absl::Status& status) {
  const bool is_lost = absl::IsUnavailable(status) || absl::IsAborted(status);
  return is_lost && !IsDerived(status) ? BlamePeer(task, status) : status;
}

// Whether `status` says that `task` could not be reached.
bool IsAboutLossOf(std::string_view task, const absl::Status& status) {
  return absl::IsUnavailable(status) &&
         (absl::StrContains(status.message(), absl::StrCat(task, " was lost")) ||
          absl::StrContains(status.message(), absl::StrCat("Cannot receive from ", task, ":")));
}

// Words an error of `task` for TensorFlow's ClusterCoordinator, which acts on whether a task is
// lost.
absl::Status Annotate(std::string_view task, std::string_view caller_task, absl::Status status) {
  // Any CANCELLED call counts as derived, but a kernel may fail so, and only we can report that.
  if (absl::IsCancelled(status)) status = Cancelled(status.message());
  // A task that has given up on this one, as during a pause, is not lost itself.
  if (IsAboutLossOf(caller_task, status)) status = AsPeerStillRunning(std::move(status));
  return BlameIfLost(task, status);
}

// From 2.7 on, every device of a stock task has an `xla_global_id`, which is field 8.
bool IsStockBefore2Dot7(const tensorflow::GetStatusResponse& status) {
  if (status.tensord_link_version() != 0 || status.device_attributes().empty()) return false;
  const auto& fields = status.device_attributes(0).unknown_fields();
  for (int i = 0; i < fields.field_count(); ++i) {
    if (fields.field(i).number() == 8) return false;
  }
  return true;
}

void AdaptToOlderTask(std::string_view task, tensorflow::RegisterGraphRequest& request) {
  // It would die of folding a constant handle, and the partition is optimized already.
  auto& optimizer = *request.mutable_graph_options()->mutable_optimizer_options();
  optimizer.set_opt_level(tensorflow::OptimizerOptions::L0);
  // An eager client isolates its context's session from its own variables and tables, so only its
  // legacy session has them. These are the jobs that the strategy and connect_to_cluster give it.
  const bool is_client =
      absl::StartsWith(task, "/job:chief/") || absl::StartsWith(task, "/job:localhost/");
  if (is_client && absl::StartsWith(request.session_handle(), "eager_")) {
    request.clear_session_handle();
  }
}

// A partition that is registered by the first call that needs it. Thread-safe.
class LazyPartition final : public RemoteFunctions::Partition {
 public:
  using Registered = std::shared_ptr<const RegisteredPartition>;

  LazyPartition(ClusterTask task, std::string_view caller_task, StepGraph::Partition partition,
                tensorflow::RegisterGraphRequest request)
      : task_(std::move(task)),
        caller_task_(caller_task),
        partition_(std::move(partition)),
        request_(std::move(request)) {}

  const std::string& task() const { return task_.name; }
  // Null before the first Get has succeeded.
  Registered registered() {
    MutexLock lock(mu_);
    return registered_;
  }

  // Calls that race each register it, so that none waits on a call that may be cancelled. All then
  // use the first registration, since its kernels may have state. This object and `result` must
  // last until `done` is called.
  void Get(const Cancellation& cancellation, Registered& result, Done done) {
    result = registered();
    if (result) return done(absl::OkStatus());
    task_.worker->GetStatus(
        CallOptions(cancellation), {},
        [this, cancellation, &result, done = std::move(done)](const auto& status) mutable {
          if (!status.ok()) return done(task_.Attribute(status.status()));
          auto task = std::make_shared<ClusterTask>(task_);
          task->is_tensord = status->tensord_link_version() != 0;
          tensorflow::RegisterGraphRequest request = request_;
          if (IsStockBefore2Dot7(*status)) AdaptToOlderTask(task_.name, request);
          RegisteredPartition::Register(
              std::move(task), partition_, std::move(request), {caller_task_}, cancellation,
              [this, &result, done = std::move(done)](auto registered) mutable {
                if (!registered.ok()) return done(registered.status());
                {
                  MutexLock lock(mu_);
                  if (!registered_) registered_ = *registered;
                  result = registered_;
                }
                registered = nullptr;
                done(absl::OkStatus());
              });
        });
  }

 private:
  const ClusterTask task_;
  const std::string caller_task_;
  const StepGraph::Partition partition_;
  const tensorflow::RegisterGraphRequest request_;
  Mutex mu_;
  Registered registered_ ABSL_GUARDED_BY(mu_);
};

// The caller's own partition may be the first to notice that a task is lost.
class BlamingRendezvous final : public Rendezvous {
 public:
  explicit BlamingRendezvous(RemoteRendezvous& step) : step_(step) {}

  absl::Status Send(const Edge& edge, Context::Position position, Tensor value) override {
    return step_.Send(edge, position, std::move(value));
  }

  void Recv(const Edge& edge, Context::Position position, DoneWith<Tensor> done) override {
    step_.Recv(edge, position,
               [this, &edge, done = std::move(done)](absl::StatusOr<Tensor> value) mutable {
                 if (value.ok() || step_.cancellation().cancelled()) return done(std::move(value));
                 done(BlameIfLost(TaskOfDevice(edge.send_device()), value.status()));
               });
  }

 private:
  RemoteRendezvous& step_;
};

}  // namespace

// One call of a function.
class ClusterFunctionLibraryRuntime::FunctionStep
    : public std::enable_shared_from_this<FunctionStep> {
 public:
  FunctionStep(const ClusterFunctionLibraryRuntime& runtime, Call call, DoneWith<Tensors> done)
      : runtime_(runtime),
        call_(std::move(call)),
        rendezvous_(runtime.network_, call_.step ? *call_.step : NewStepId()),
        done_(std::move(done)),
        partitions_(call_.partitions.size()) {}

  void Start() {
    if (call_.step && runtime_.env_.master_steps != nullptr) {
      tracked_.emplace(*runtime_.env_.master_steps, partitions_.size() + 1,
                       [this](StepSnapshot& step) { Describe(step); });
    }
    for (size_t i = 0; i < partitions_.size(); ++i) partitions_[i] = partition(i).registered();
    if (absl::c_linear_search(partitions_, nullptr)) return Register();
    Send();
  }

 private:
  LazyPartition& partition(size_t i) const {
    return static_cast<LazyPartition&>(*call_.partitions[i]);
  }
  const std::string& local_task() const { return runtime_.network_.workers->local_task(); }

  // The first failure ends the wait for the other tasks.
  void Register() {
    const Cancellation stop;
    const auto get = [&](size_t i, Done done) {
      partition(i).Get(stop, partitions_[i],
                       [stop, done = std::move(done)](const absl::Status& status) mutable {
                         if (!status.ok()) stop.Cancel(status);
                         done(status);
                       });
    };
    ForEachAsync(
        partitions_.size(), get,
        [self = shared_from_this(), stop, propagation = call_.cancellation.Propagate(stop)](
            const absl::Status& status) { status.ok() ? self->Send() : self->End(stop.status()); });
  }

  void Describe(StepSnapshot& step) const {
    step.id = call_.step;
    step.session = runtime_.session_handle_;
    step.results = {std::string(call_.function)};
    for (size_t i = 0; i < partitions_.size(); ++i)
      step.awaited_tasks.push_back(partition(i).task());
    step.awaited_tasks.push_back(local_task());
  }

  void Send() {
    auto calls = step_.emplace(rendezvous_.step(), partitions_, nullptr).NewCalls(call_.args);
    if (!calls.ok()) return End(calls.status());
    calls_ = *std::move(calls);
    kills_ = KillWatch(partitions_);
    FanOutOptions options{call_.cancellation, tracked_ ? &*tracked_ : nullptr};
    if (call_.local) {
      options.local = [this](const Cancellation& stop, Done done) {
        RunLocal(stop, std::move(done));
      };
      options.local_task = local_task();
    }
    RunManyGraphs(runtime_.env_, absl::MakeSpan(calls_), std::move(options),
                  [self = shared_from_this()](const absl::Status& status) { self->End(status); });
  }

  void RunLocal(const Cancellation& stop, Done done) {
    stop_local_partition_ = stop.Propagate(rendezvous_.cancellation());
    if (call_.step) {
      StepTracker::TrackPartition(runtime_.env_.worker_steps, *call_.step, runtime_.session_handle_,
                                  done);
    }
    call_.local(local_rendezvous_, rendezvous_.cancellation(),
                kills_.active() ? call_.args : std::exchange(call_.args, {}),
                [this, done = std::move(done)](absl::StatusOr<Tensors> results) mutable {
                  if (results.ok()) results_ = std::move(*results);
                  done(results.status());
                });
  }

  void End(absl::Status status) {
    if (status.ok()) status = step_->ReadFetches(calls_, results_);
    if (status.ok()) step_->CleanUp(calls_);
    step_.reset();
    if (!rendezvous_.End(/*may_clean_up=*/status.ok()))
      runtime_.network_.steps.Cleanup(rendezvous_.step());
    if (tracked_) tracked_->End(status);
    if (!kills_.MayExplain(status)) return Reply(status);
    kills_.AwaitVerdict(call_.cancellation, [self = shared_from_this(), status](bool repeats) {
      repeats ? self->Repeat() : self->Reply(status);
    });
  }

  void Repeat() {
    partitions_.clear();
    if (call_.step) call_.step = NewStepId();
    std::make_shared<FunctionStep>(runtime_, std::move(call_), std::move(done_))->Start();
  }

  void Reply(const absl::Status& status) {
    call_.args.clear();
    // To drop a partition may call its task, which the caller may tear down once it is told.
    partitions_.clear();
    call_.partitions.clear();
    status.ok() ? done_(std::move(results_)) : done_(status);
  }

  const ClusterFunctionLibraryRuntime& runtime_;
  Call call_;
  RemoteRendezvous rendezvous_;
  BlamingRendezvous local_rendezvous_{rendezvous_};
  Cancellation::Subscription stop_local_partition_;
  DoneWith<Tensors> done_;
  RegisteredPartitions partitions_;
  std::optional<PartitionedStep> step_;
  std::vector<GraphCall> calls_;
  KillWatch kills_;
  Tensors results_;
  std::optional<StepTracker::Entry> tracked_;
};

absl::StatusOr<std::shared_ptr<RemoteFunctions::Partition>> ClusterFunctionLibraryRuntime::Prepare(
    StepGraph::Partition partition, const tensorflow::GraphOptions& options) {
  const std::string& caller = network_.workers->local_task();
  ClusterTask task{partition.task};
  ASSIGN_OR_RETURN(task.worker, network_.workers->Find(task.name));
  task.annotate = [name = task.name, caller](absl::Status status) {
    return Annotate(name, caller, std::move(status));
  };
  tensorflow::RegisterGraphRequest request;
  request.set_session_handle(session_handle_);
  request.set_tensord_caller_incarnation(caller_);
  *request.mutable_graph_options() = options;
  return std::make_shared<LazyPartition>(std::move(task), caller, std::move(partition),
                                         std::move(request));
}

void ClusterFunctionLibraryRuntime::Run(Call call, DoneWith<Tensors> done) {
  std::make_shared<FunctionStep>(*this, std::move(call), std::move(done))->Start();
}

}  // namespace tensord
