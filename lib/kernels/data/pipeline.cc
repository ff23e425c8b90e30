#include "tensord/lib/kernels/data/pipeline.h"

#include <memory>
#include <utility>

#include "tensord/lib/framework/resource_mgr.h"

namespace tensord {

Pipeline::Pipeline(const Context& context, Settings settings)
    : settings_(settings),
      device_{context.device().name, context.device().incarnation,
              ResourceMgr::Borrow(context.device().resources)},
      no_functions_(context.step().functions->Fork(FunctionLibrary())),
      step_{context.step().id,        &context.pool(),     Cancellation(),
            /*resources=*/nullptr,    no_functions_.get(), /*collectives=*/nullptr,
            context.step().call_depth} {}

StepContext Pipeline::Step(Cancellation cancellation) const {
  return {step_.id,        step_.pool,        std::move(cancellation), step_.resources,
          step_.functions, step_.collectives, step_.call_depth};
}

FunctionRuntime& Pipeline::RuntimeFor(const tensorflow::FunctionDef& function,
                                      const FunctionLibrary& library) {
  MutexLock lock(mu_);
  std::shared_ptr<FunctionRuntime>& runtime = runtimes_[&function];
  if (!runtime) runtime = no_functions_->Fork(library);
  return *runtime;
}

}  // namespace tensord
