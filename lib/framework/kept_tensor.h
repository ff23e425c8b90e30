// Stable: later releases keep this interface working.
#ifndef TENSORD_LIB_FRAMEWORK_KEPT_TENSOR_H_
#define TENSORD_LIB_FRAMEWORK_KEPT_TENSOR_H_

#include <memory>

#include "absl/functional/function_ref.h"
#include "tensord/lib/framework/attrs.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"

namespace tensord {

// The state of a custom op's kernel, which a ps with --state_dir leaves to its successor. A kernel
// may have one. Thread-safe.
class KeptTensor {
 public:
  // Only in the kernel's constructor.
  explicit KeptTensor(const Attrs& attrs);

  // Calls `change` under a lock. The tensor has no value at first, and nothing else shares it.
  absl::Status Update(absl::FunctionRef<absl::Status(Tensor&)> change) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_KEPT_TENSOR_H_
