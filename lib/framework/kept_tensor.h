// Stable: later releases keep this interface working.
#ifndef TENSORD_LIB_FRAMEWORK_KEPT_TENSOR_H_
#define TENSORD_LIB_FRAMEWORK_KEPT_TENSOR_H_

#include <memory>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "tensord/lib/framework/attrs.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"

namespace tensord {

// The state of a custom op's kernel, which a ps with --state_dir leaves to its successor.
// Thread-safe.
class KeptTensor {
 public:
  // Only in the kernel's constructor. `name` tells it from the kernel's others.
  KeptTensor(const Attrs& attrs, std::string_view name);

  // Calls `change` under a lock. The tensor has no value at first, and nothing else shares it.
  absl::Status Update(absl::FunctionRef<absl::Status(Tensor&)> change) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_KEPT_TENSOR_H_
