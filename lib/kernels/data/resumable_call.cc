#include "tensord/lib/kernels/data/resumable_call.h"

#include <utility>

#include "tensord/platform/exception_status.h"

namespace tensord {

ResumableCall::~ResumableCall() {
  if (!is_started_) return;
  cancellation_.Cancel(Cancelled("Iterator was cancelled"));
  MutexLock lock(monitor_->mu());
  monitor_->Await([this] { return result_.has_value(); });
}

absl::StatusOr<Element> ResumableCall::Call(IteratorContext& context, const Element& args) {
  if (!is_started_) {
    IteratorContext own{context.pipeline, cancellation_, context.depth};
    context.pipeline.pool().ScheduleBlocking(
        [this, monitor = monitor_, own, args = args]() mutable {
          absl::StatusOr<Element> result =
              CatchExceptions([&] { return function_.Call(own, std::move(args)); });
          MutexLock lock(monitor->mu());
          result_ = std::move(result);
          monitor->Notify();
        });
    is_started_ = true;
  }
  MutexLock lock(monitor_->mu());
  RETURN_IF_ERROR(monitor_->Await(context.cancellation, [this] { return result_.has_value(); }));
  is_started_ = false;
  return *std::exchange(result_, std::nullopt);
}

}  // namespace tensord
