// What a custom op keeps in members of its own cannot outlive its process. These make sure that its
// loss is noticed, so that the op never begins again as if nothing had happened.
#ifndef TENSORD_LIB_FRAMEWORK_OWN_STATE_H_
#define TENSORD_LIB_FRAMEWORK_OWN_STATE_H_

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "tensord/lib/framework/kernel.h"
#include "tensord/lib/framework/kernel_state.h"

namespace tensord {

// Stands for the members among the task's resources, from the kernel's first run on. It has no
// codec, so it is reported as lost. A context's successor has a lost one in its place.
struct OwnState final : Resource {
  static constexpr std::string_view kTypeName = "state of a custom op in no KeptTensor";

  explicit OwnState(bool is_lost) : is_lost(is_lost) {}

  const bool is_lost;
};

class OwnStateGuard {
 public:
  explicit OwnStateGuard(const Attrs& attrs)
      : op_(attrs.op()), state_(attrs, std::make_shared<OwnState>(/*is_lost=*/false)) {}

  absl::Status Check() const {
    if (!state_.get().is_lost) return absl::OkStatus();
    return FailedPrecondition("This ", op_, " lost its state when its task restarted, since that ",
                              "state is in no KeptTensor");
  }

 private:
  const std::string op_;
  const KernelState<OwnState> state_;
};

// The kernel struct K, which fails once its state is lost.
template <typename K, bool kAsync = std::is_invocable_v<const K&, Context&, Done>>
struct WithOwnState {
  static constexpr bool kKeepsRefs = kernel_internal::kKeepsRefs<K>;

  explicit WithOwnState(const Attrs& attrs) : guard(attrs), kernel(attrs) {}

  absl::Status operator()(Context& context) const {
    RETURN_IF_ERROR(guard.Check());
    return kernel.Compute(context);
  }

  OwnStateGuard guard;
  BoundKernel<K> kernel;
};

template <typename K>
struct WithOwnState<K, true> : WithOwnState<K, false> {
  using WithOwnState<K, false>::WithOwnState;

  void operator()(Context& context, Done done) const {
    if (absl::Status status = this->guard.Check(); !status.ok()) return done(std::move(status));
    this->kernel.ComputeAsync(context, std::move(done));
  }
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_OWN_STATE_H_
