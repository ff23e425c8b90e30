#include "tensord/runtime/eager/compiled_operation.h"

#include <utility>

#include "tensord/lib/executor/kernel_cache.h"
#include "tensord/lib/executor/plan_compiler.h"
#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/lib/graph/functions/function_body.h"
#include "tensord/lib/graph/ir/graph_def_version.h"
#include "tensord/lib/graph/ir/graph_export.h"

namespace tensord {

namespace {

FunctionInstance::Scope ScopeOf(const CompiledOperation::Spec& spec) {
  FunctionInstance::Scope scope{spec.env, spec.library};
  scope.kernels = spec.kernels;
  scope.name = spec.name;
  scope.Configure(spec.function);
  return scope;
}

}  // namespace

CompiledOperation::CompiledOperation(Spec spec)
    : env_(spec.env),
      functions_(std::make_unique<FunctionLibraryRuntime>(ScopeOf(spec))),
      callee_(spec.function),
      device_(std::move(spec.device)),
      is_single_op_(spec.is_single_op) {}

absl::StatusOr<std::shared_ptr<CompiledOperation>> CompiledOperation::ForComponent(Spec spec) {
  ASSIGN_OR_RETURN(const FunctionBody body,
                   FunctionBody::Instantiate(spec.function, spec.library, *spec.env->ops));
  tensorflow::GraphDef graph = ExportGraph(body.graph);
  graph.mutable_versions()->set_producer(kGraphDefVersion);
  for (tensorflow::NodeDef& node : *graph.mutable_node()) node.set_device(spec.device);

  const auto names = KernelCache::StableNames(spec.env->kernels.get(), spec.name);
  auto operation = std::make_shared<CompiledOperation>(std::move(spec));
  ASSIGN_OR_RETURN(std::unique_ptr<const Plan> plan,
                   CompilePlan(std::move(graph), *operation->env_, /*shared_kernels=*/nullptr));
  operation->component_ = std::make_unique<PlanRunner>(std::move(plan), operation->callee_.name());
  operation->num_component_args_ = body.args.size();
  return operation;
}

void CompiledOperation::Run(std::shared_ptr<const CompiledOperation> operation, StepId step,
                            Rendezvous* rendezvous, const Cancellation& cancellation,
                            std::vector<Tensor> args, DoneWith<std::vector<Tensor>> done) {
  const CompiledOperation& self = *operation;
  auto step_resources = std::make_unique<ResourceMgr>("step");
  StepContext context{step, self.env_->pool, cancellation, step_resources.get()};
  context.functions = self.functions_.get();
  context.collectives = self.env_->collectives.get();
  done = [operation = std::move(operation), step_resources = std::move(step_resources),
          done = std::move(done)](absl::StatusOr<std::vector<Tensor>> results) mutable {
    step_resources = nullptr;
    operation = nullptr;
    done(std::move(results));
  };
  if (self.component_ == nullptr) {
    return self.functions_->CallForClient(self.callee_, self.device_, std::move(context),
                                          /*is_step=*/!self.is_single_op_, std::move(args),
                                          std::move(done));
  }
  if (args.size() != self.num_component_args_) {
    return done(InvalidArgument("The function ", self.callee_.name(), " takes ",
                                self.num_component_args_, " arguments, but was given ",
                                args.size()));
  }
  PlanRunner::Request request{std::move(context)};
  request.rendezvous = rendezvous;
  request.args = std::move(args);
  self.component_->Run(std::move(request), std::move(done));
}

}  // namespace tensord
