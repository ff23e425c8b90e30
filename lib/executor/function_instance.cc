#include "tensord/lib/executor/function_instance.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "tensord/lib/executor/kernel_cache.h"
#include "tensord/lib/executor/plan_compiler.h"
#include "tensord/lib/executor/remote_call_graph.h"
#include "tensord/lib/executor/step_recorder.h"
#include "tensord/lib/framework/canonical_bytes.h"
#include "tensord/lib/graph/function_graph.h"
#include "tensord/lib/graph/ir/node_origin.h"

namespace tensord {
namespace {

using Tensors = std::vector<Tensor>;

// Each such call registers a graph, so the limit is far below that for calls within a task.
constexpr int64_t kMaxRemoteCallDepth = 64;

struct TimelineObservers {
  TimelineObservers(const Plan& plan, std::shared_ptr<Timeline> timeline)
      : recorder(plan, std::move(timeline)) {}

  TimelineRecorder recorder;
  RunObserver* const observers[1] = {&recorder};
};

}  // namespace

void FunctionInstance::Scope::Configure(const tensorflow::ConfigProto& whole) {
  const tensorflow::GraphOptions& graph = whole.graph_options();
  *config.mutable_graph_options()->mutable_optimizer_options() = graph.optimizer_options();
  *config.mutable_graph_options()->mutable_rewrite_options() = graph.rewrite_options();
  config.mutable_experimental()->set_disable_functional_ops_lowering(
      whole.experimental().disable_functional_ops_lowering());
}

void FunctionInstance::Scope::Configure(const tensorflow::NameAttrList& call) {
  const auto attr = call.attr().find("config_proto");
  tensorflow::ConfigProto whole;
  if (attr != call.attr().end() && whole.ParseFromString(attr->second.s())) Configure(whole);
}

absl::StatusOr<std::unique_ptr<const FunctionInstance>> FunctionInstance::Create(
    const Scope& scope, const tensorflow::NameAttrList& function, const std::string& device,
    ResourceDevices resource_devices) {
  std::unique_ptr<FunctionInstance> instance(new FunctionInstance());
  instance->name_ = function.name();
  instance->tasks_ = scope.env->remote_functions.get();
  const absl::Status status =
      TaskOfDevice(device) == TaskOfDevice(scope.env->devices.front().name)
          ? instance->CompileHere(scope, function, device, std::move(resource_devices))
          : instance->PrepareElsewhere(scope, function, device);
  RETURN_IF_ERROR(InFunction(status, function.name()));
  return instance;
}

absl::Status FunctionInstance::CompileHere(const Scope& scope,
                                           const tensorflow::NameAttrList& function,
                                           const std::string& device,
                                           ResourceDevices resource_devices) {
  const ExecutorEnv& env = *scope.env;
  if (std::none_of(env.devices.begin(), env.devices.end(),
                   [&](const Device& own) { return own.name == device; })) {
    return InvalidArgument(device, " unknown device.");
  }
  std::string plan_name;
  if (env.kernels != nullptr && env.kernels->stable_owner()) {
    plan_name = absl::StrCat(scope.name, CanonicalBytes(function), device,
                             absl::StrJoin(resource_devices, ",", absl::PairFormatter("=")));
  }
  FunctionGraph::Options options;
  options.ops = env.ops;
  options.pool = env.pool;
  options.config = &scope.config;
  options.devices = env.devices;
  options.devices.insert(options.devices.end(), env.remote_devices.begin(),
                         env.remote_devices.end());
  options.default_device = device;
  options.resource_devices = std::move(resource_devices);
  ASSIGN_OR_RETURN(FunctionGraph graph, FunctionGraph::Build(function, scope.library, options));
  arg_types_ = std::move(graph.arg_types);

  const auto names = KernelCache::StableNames(env.kernels.get(), plan_name);
  ASSIGN_OR_RETURN(
      std::unique_ptr<const Plan> plan,
      CompilePlan(std::move(graph.partitions.front().graph), env, scope.kernels.get()));
  local_ = std::make_unique<PlanRunner>(std::move(plan), name_);

  // Tensors may cross between this task's own devices too.
  if (graph.partitions.size() == 1 && local_->plan().edges.empty()) return absl::OkStatus();
  return PrepareRemote(scope, absl::MakeSpan(graph.partitions).subspan(1));
}

absl::Status FunctionInstance::PrepareElsewhere(const Scope& scope,
                                                const tensorflow::NameAttrList& function,
                                                const std::string& device) {
  ASSIGN_OR_RETURN(RemoteCallGraph call,
                   RemoteCallGraph::Build(function, scope.library, *scope.env->ops, device));
  arg_types_ = std::move(call.arg_types);
  return PrepareRemote(scope, absl::MakeSpan(&call.part, 1));
}

absl::Status FunctionInstance::PrepareRemote(const Scope& scope,
                                             absl::Span<StepGraph::Partition> parts) {
  needs_rendezvous_ = true;
  if (tasks_ == nullptr) {
    return FailedPrecondition("The function ", name_, " needs other tasks, and there are none");
  }
  if (scope.remote_call_depth >= kMaxRemoteCallDepth) {
    return ResourceExhausted("Function calls between tasks are nested more than ",
                             kMaxRemoteCallDepth, " deep at ", name_,
                             ". Is there recursion without a base case?");
  }
  for (StepGraph::Partition& part : parts) {
    (*part.graph.mutable_node(0)->mutable_attr())[kRemoteCallDepthAttr].set_i(
        scope.remote_call_depth + 1);
    ASSIGN_OR_RETURN(remote_.emplace_back(),
                     RemotePartition::Create(*tasks_, std::move(part), *scope.env->ops,
                                             scope.config.graph_options()));
  }
  return absl::OkStatus();
}

absl::Status FunctionInstance::CheckArgs(const Tensors& args) const {
  if (args.size() != arg_types_.size()) {
    return InvalidArgument("The function ", name_, " takes ", arg_types_.size(),
                           " arguments, but was given ", args.size());
  }
  for (size_t i = 0; i < args.size(); ++i) {
    if (args[i].dtype() == arg_types_[i]) continue;
    return InvalidArgument("Argument ", i, " of the function ", name_, " must be ", arg_types_[i],
                           ", but is ", args[i].dtype());
  }
  return absl::OkStatus();
}

void FunctionInstance::Call(StepContext step, CallOptions options, Tensors args,
                            DoneWith<Tensors> done) const {
  if (absl::Status status = CheckArgs(args); !status.ok()) return done(std::move(status));
  PlanRunner::Request request{std::move(step)};
  if (options.timeline != nullptr && local_ != nullptr) {
    auto trace = std::make_unique<TimelineObservers>(local_->plan(), std::move(options.timeline));
    request.observers = trace->observers;
    done = [trace = std::move(trace), done = std::move(done)](
               absl::StatusOr<Tensors> results) mutable { done(std::move(results)); };
  }
  if (!needs_rendezvous_ && (!options.is_step || tasks_ == nullptr)) {
    request.args = std::move(args);
    return CallLocal(std::move(request), std::move(done));
  }

  RemoteFunctions::Call call{name_, {}, request.step.cancellation, {}, std::move(args), nullptr};
  if (options.is_step) call.step = request.step.id;
  for (const std::unique_ptr<RemotePartition>& partition : remote_) {
    absl::StatusOr<RemotePartition::Prepared> prepared = partition->For(call.args);
    if (!prepared.ok()) return done(prepared.status());
    call.partitions.push_back(*std::move(prepared));
  }
  if (local_ != nullptr) {
    call.local = [this, request = std::move(request)](Rendezvous& rendezvous,
                                                      const Cancellation& cancellation,
                                                      Tensors local_args, DoneWith<Tensors> ended) {
      PlanRunner::Request run = request;
      run.step.cancellation = cancellation;
      run.rendezvous = &rendezvous;
      run.args = std::move(local_args);
      local_->Run(std::move(run), std::move(ended));
    };
  }
  tasks_->Run(std::move(call),
              [this, done = std::move(done)](absl::StatusOr<Tensors> results) mutable {
                if (!results.ok()) results = InFunction(results.status(), name_);
                done(std::move(results));
              });
}

void FunctionInstance::CallLocal(PlanRunner::Request request, DoneWith<Tensors> done) const {
  // A run that fails must end its own waits, but not the caller's.
  request.cancels_on_error = local_->plan().can_wait;
  if (request.cancels_on_error) {
    Cancellation own;
    done = [subscription = request.step.cancellation.Propagate(own),
            done = std::move(done)](absl::StatusOr<Tensors> results) mutable {
      subscription = {};
      done(std::move(results));
    };
    request.step.cancellation = std::move(own);
  }
  local_->Run(std::move(request), std::move(done));
}

}  // namespace tensord
