#include "tensord/runtime/master/session_core.h"

#include "absl/log/log.h"

namespace tensord {

std::shared_ptr<ScopedCall> ScopedCall::Begin(InFlight& work, const Cancellation& by_caller,
                                              const Cancellation& by_owner) {
  auto call = std::make_shared<ScopedCall>();
  call->ticket = work.Enter();
  if (!call->ticket) return nullptr;
  call->on_owner_cancel = by_owner.Propagate(call->cancellation);
  call->on_caller_cancel =
      by_caller.OnCancel([signal = call->cancellation](const absl::Status& why) {
        LOG(INFO) << "Cancelling a client's call on every task: " << why.message();
        signal.Cancel(why);
      });
  return call;
}

absl::Status SessionCore::Closed() const {
  RETURN_IF_ERROR(master_shutdown.status());
  return FailedPrecondition("Session is closed.");
}

absl::StatusOr<std::shared_ptr<ScopedCall>> SessionCore::BeginCall(
    const CallOptions& call_options, const tensorflow::RunOptions& run_options) {
  if (run_options.output_partition_graphs() &&
      config.experimental().disable_output_partition_graphs()) {
    return InvalidArgument(
        "RunOptions.output_partition_graphs() is not supported when "
        "disable_output_partition_graphs is true.");
  }
  std::shared_ptr<ScopedCall> call = ScopedCall::Begin(work, call_options.cancellation, closing);
  if (!call) return Closed();
  const int64_t timeout_ms = run_options.timeout_in_ms() > 0 ? run_options.timeout_in_ms()
                                                             : config.operation_timeout_in_ms();
  if (timeout_ms > 0) {
    call->timeout =
        env.timer.After(absl::Milliseconds(timeout_ms), [signal = call->cancellation, timeout_ms] {
          signal.Cancel(DeadlineExceeded("The step timed out after ", timeout_ms, " ms"));
        });
  }
  return call;
}

}  // namespace tensord
