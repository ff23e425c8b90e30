#include "tensord/lib/framework/blocking_kernel.h"

#include "tensord/platform/exception_status.h"
#include "tensord/platform/file_cancellation.h"

namespace tensord {

void ComputeBlocking(const Kernel& kernel, Context& context, Done done) {
  context.pool().ScheduleBlocking([&kernel, &context, done = std::move(done)]() mutable {
    done(CatchExceptions([&] {
      const FileCancellation scope(context.step().cancellation);
      return kernel.Compute(context);
    }));
  });
}

}  // namespace tensord
