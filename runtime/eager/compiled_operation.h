#ifndef TENSORD_RUNTIME_EAGER_COMPILED_OPERATION_H_
#define TENSORD_RUNTIME_EAGER_COMPILED_OPERATION_H_

#include <memory>
#include <string>
#include <vector>

#include "tensord/lib/executor/function_library_runtime.h"
#include "tensord/lib/framework/rendezvous.h"

namespace tensord {

// An op, a function or a component of one, for one choice of attrs and device. Its kernels keep
// their state from one run to the next. Thread-safe.
class CompiledOperation {
 public:
  struct Spec {
    std::shared_ptr<const ExecutorEnv> env;
    FunctionLibrary library;  // The function and all that it calls.
    tensorflow::NameAttrList function;
    std::string device;
    std::shared_ptr<KernelCache> kernels;  // As in FunctionInstance::Scope.
    bool is_single_op =
        false;              // Then `function` only wraps it, and a run is not counted as a step.
    std::string name = {};  // As in FunctionInstance::Scope.
  };

  // For a whole function, which may span tasks. It is placed by its resource arguments, so it is
  // compiled at its first run.
  explicit CompiledOperation(Spec spec);
  // A stock task has placed and partitioned a component already, so it runs as it is.
  static absl::StatusOr<std::shared_ptr<CompiledOperation>> ForComponent(Spec spec);

  // A component needs the `rendezvous` of its `step` until `done` is called, and cancels
  // `cancellation` if it fails. A whole function has `step` to itself. `operation` is let go of
  // before `done` is called, since destroying it calls other tasks.
  static void Run(std::shared_ptr<const CompiledOperation> operation, StepId step,
                  Rendezvous* rendezvous, const Cancellation& cancellation,
                  std::vector<Tensor> args, DoneWith<std::vector<Tensor>> done);

 private:
  const std::shared_ptr<const ExecutorEnv> env_;
  const std::unique_ptr<FunctionLibraryRuntime> functions_;
  const Callee callee_;
  const std::string device_;
  const bool is_single_op_;
  std::unique_ptr<const PlanRunner> component_;
  size_t num_component_args_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_EAGER_COMPILED_OPERATION_H_
