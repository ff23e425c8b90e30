#include "tensord/lib/executor/executor.h"

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "tensord/lib/executor/debug_dump.h"
#include "tensord/lib/executor/debug_watcher.h"
#include "tensord/lib/executor/function_library_runtime.h"
#include "tensord/lib/executor/kernel_cache.h"
#include "tensord/lib/executor/node_state.h"
#include "tensord/lib/executor/plan_compiler.h"
#include "tensord/lib/executor/plan_runner.h"
#include "tensord/lib/executor/step_recorder.h"
#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/lib/graph/ir/graph.h"
#include "tensord/lib/graph/ir/graph_export.h"
#include "tensord/platform/exception_status.h"
#include "tensord/protobuf/config.pb.h"

namespace tensord {
namespace {

std::map<std::string_view, tensorflow::GraphDef> SplitByDevice(const Plan& plan) {
  std::map<std::string_view, std::vector<NodeId>> nodes;
  for (const Plan::NodeInfo& node : plan.infos) nodes[node.device->name].push_back(node.id);
  std::map<std::string_view, tensorflow::GraphDef> graphs;
  for (const auto& [device, ids] : nodes) graphs[device] = ExportNodes(*plan.graph, ids);
  return graphs;
}

NodeValues ValuesUnder(const tensorflow::DebugOptions* options) {
  const bool watches = options != nullptr && !options->debug_tensor_watch_opts().empty();
  return watches ? NodeValues::kWatched : NodeValues::kUnwatched;
}

// Null if nothing is watched. Otherwise also writes the graphs that the dumps refer to.
absl::StatusOr<std::unique_ptr<DebugWatcher>> StartWatching(
    const Plan& plan, const tensorflow::DebugOptions* options) {
  if (ValuesUnder(options) == NodeValues::kUnwatched) return nullptr;
  ASSIGN_OR_RETURN(std::unique_ptr<DebugWatcher> watcher, DebugWatcher::Create(plan, *options));
  for (const auto& [device, graph] : SplitByDevice(plan)) {
    for (const std::string& directory : watcher->directories()) {
      RETURN_IF_ERROR(WriteDebugGraph(directory, device, graph));
    }
  }
  return watcher;
}

std::shared_ptr<FunctionLibraryRuntime> MakeFunctionRuntime(std::shared_ptr<const ExecutorEnv> env,
                                                            const Graph& graph,
                                                            const Executor::Options& options) {
  FunctionInstance::Scope scope{std::move(env), graph.library()};
  scope.name = options.name;
  if (options.config != nullptr) scope.Configure(*options.config);
  for (const Node& node : graph.nodes()) {
    scope.remote_call_depth =
        std::max(scope.remote_call_depth, node.attr(kRemoteCallDepthAttr).i());
  }
  return std::make_shared<FunctionLibraryRuntime>(std::move(scope));
}

// Whether the partition's stateful kernels go into the session's KernelCache. The node names in a
// part of another task's function are never used again, so caching those kernels would only leak
// them. The exception is a part that owns data, to which the function may have returned a handle.
bool SharesKernels(const tensorflow::GraphDef& partition, const OpRegistry& ops) {
  const bool is_of_function =
      !partition.node().empty() && partition.node(0).attr().contains(kRemoteCallDepthAttr);
  return !is_of_function || OwnsData(partition, ops, /*is_isolated=*/false);
}

class PlanExecutor final : public Executor, public std::enable_shared_from_this<PlanExecutor> {
 public:
  PlanExecutor(std::shared_ptr<const ExecutorEnv> env, std::unique_ptr<const Plan> plan,
               std::unique_ptr<DebugWatcher> watcher, const Options& options)
      : env_(std::move(env)),
        functions_(MakeFunctionRuntime(env_, *plan->graph, options)),
        watcher_(std::move(watcher)),
        runner_(std::move(plan)) {}

  void Run(Step step, Done done) const override {
    auto state = std::make_unique<StepState>();
    state->executor = shared_from_this();
    state->done = std::move(done);
    if (step.timeline != nullptr) {
      state->timeline = std::make_shared<Timeline>(*step.timeline);
      state->traced_functions = functions_->TracedBy(state->timeline);
      state->recorder = std::make_unique<TimelineRecorder>(runner_.plan(), state->timeline);
      state->observers.push_back(state->recorder.get());
    }
    if (step.costs != nullptr) {
      state->costs = std::make_unique<CostRecorder>(runner_.plan(), *step.costs);
      state->observers.push_back(state->costs.get());
    }
    if (watcher_ != nullptr) state->observers.push_back(watcher_.get());

    PlanRunner::Request request{{step.id, env_->pool, std::move(step.cancellation),
                                 &state->resources, functions_.get(), env_->collectives.get()}};
    if (state->traced_functions != nullptr) request.step.functions = state->traced_functions.get();
    if (step.collectives != nullptr) request.step.collectives = step.collectives;
    request.rendezvous = step.rendezvous;
    request.observers = state->observers;
    request.suspender = step.suspender;
    request.report_allocations_upon_oom = step.report_allocations_upon_oom;
    runner_.Run(
        std::move(request),
        [state = std::move(state)](const absl::StatusOr<std::vector<Tensor>>& results) mutable {
          // Once told, the caller may tear down what the step's state refers to.
          Done step_done = std::move(state->done);
          if (state->timeline != nullptr) state->timeline->Close();
          state.reset();
          step_done(results.status());
        });
  }

  absl::Span<const Edge* const> receives() const override { return runner_.plan().receives; }

  std::vector<tensorflow::GraphDef> DeviceGraphs() const override {
    std::vector<tensorflow::GraphDef> graphs;
    for (auto& [device, graph] : SplitByDevice(runner_.plan())) graphs.push_back(std::move(graph));
    return graphs;
  }

 private:
  struct StepState {
    std::shared_ptr<const Executor> executor;
    std::shared_ptr<Timeline> timeline;
    std::shared_ptr<FunctionRuntime> traced_functions;
    ResourceMgr resources{"step"};
    std::unique_ptr<RunObserver> recorder;
    std::unique_ptr<RunObserver> costs;
    absl::InlinedVector<RunObserver*, 3> observers;
    Done done;
  };

  const std::shared_ptr<const ExecutorEnv> env_;
  const std::shared_ptr<FunctionLibraryRuntime> functions_;
  const std::unique_ptr<DebugWatcher> watcher_;
  const PlanRunner runner_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const Executor>> Executor::Create(
    std::shared_ptr<const ExecutorEnv> env, tensorflow::GraphDef partition, Options options) {
  return CatchExceptions([&]() -> absl::StatusOr<std::shared_ptr<const Executor>> {
    KernelCache* const kernels = SharesKernels(partition, *env->ops) ? env->kernels.get() : nullptr;
    const auto names = KernelCache::StableNames(env->kernels.get(), options.name);
    ASSIGN_OR_RETURN(
        std::unique_ptr<const Plan> plan,
        CompilePlan(std::move(partition), *env, kernels, ValuesUnder(options.debug_options)));
    ASSIGN_OR_RETURN(std::unique_ptr<DebugWatcher> watcher,
                     StartWatching(*plan, options.debug_options));
    return std::make_shared<PlanExecutor>(std::move(env), std::move(plan), std::move(watcher),
                                          options);
  });
}

}  // namespace tensord
