#include "tensord/lib/framework/kept_tensor.h"

#include <string_view>

#include "tensord/lib/framework/kernel_state.h"
#include "tensord/lib/framework/resource_state.h"
#include "tensord/platform/mutex.h"

namespace tensord {
namespace {

struct Held final : Resource {
  static constexpr std::string_view kTypeName = "KeptTensor";

  Mutex mu;
  Tensor value ABSL_GUARDED_BY(mu);
};

ResourceState Capture(const std::shared_ptr<Held>& held) {
  MutexLock lock(held->mu);
  return {{held->value}, nullptr};
}

absl::StatusOr<std::shared_ptr<Held>> Load(StateReader& state) {
  auto held = std::make_shared<Held>();
  MutexLock lock(held->mu);
  ASSIGN_OR_RETURN(held->value, state.Next());
  return held;
}

// Before main, as the custom ops that use it are.
[[maybe_unused]] const bool is_registered = [] {
  RegisterResourceCodec<Held>("kept tensor", Capture, Load);
  return true;
}();

}  // namespace

struct KeptTensor::State : KernelState<Held> {
  using KernelState::KernelState;
};

KeptTensor::KeptTensor(const Attrs& attrs, std::string_view name)
    : state_(std::make_shared<State>(attrs, std::make_shared<Held>(), /*is_worth_keeping=*/true,
                                     absl::StrCat(":", name))) {}

absl::Status KeptTensor::Update(absl::FunctionRef<absl::Status(Tensor&)> change) const {
  Held& held = state_->get();
  MutexLock lock(held.mu);
  if (held.value.has_value() && !held.value.IsSoleOwner()) {
    ASSIGN_OR_RETURN(held.value, held.value.Clone());
  }
  return change(held.value);
}

}  // namespace tensord
