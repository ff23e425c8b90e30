#include "tensord/lib/framework/kernel.h"

namespace tensord {

absl::Status Kernel::Compute(Context& /*context*/) const {
  return Internal("An asynchronous kernel was run synchronously");
}

void Kernel::ComputeAsync(Context& context, Done done) const { done(Compute(context)); }

absl::Status kernel_internal::Finish(Context& context, absl::StatusOr<Tensor>&& output) {
  if (!output.ok()) return std::move(output).status();
  context.set_output(0, *std::move(output));
  return absl::OkStatus();
}

}  // namespace tensord
