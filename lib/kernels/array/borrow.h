// For kernels with kKeepsRefs, any of whose inputs may be a reference.
#ifndef TENSORD_LIB_KERNELS_ARRAY_BORROW_H_
#define TENSORD_LIB_KERNELS_ARRAY_BORROW_H_

#include <shared_mutex>

#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/framework/variable.h"
#include "tensord/platform/status.h"

namespace tensord {

// Returns `use(value)`, for the input itself or the value that it refers to. The variable is locked
// meanwhile, so `use` must neither borrow another nor keep a share of the value.
template <typename Use>
absl::StatusOr<Tensor> Borrow(const Tensor& input, Use use) {
  if (input.dtype() != DataType::kRef) return use(input);
  Variable& variable = *input.scalar<VariableRef>();
  const std::shared_lock lock(variable.mutex());
  if (!variable.value().has_value()) return variable.Uninitialized();
  return use(variable.value());
}

// The input itself, or a share of the value that it refers to.
inline absl::StatusOr<Tensor> Dereference(const Tensor& input) {
  if (input.dtype() != DataType::kRef) return input;
  return input.scalar<VariableRef>()->Read();
}

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_BORROW_H_
