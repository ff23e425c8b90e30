#include "tensord/runtime/master/session_core.h"

namespace tensord {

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
