#include "tensord/lib/executor/edge_values.h"

#include <cstddef>
#include <shared_mutex>
#include <utility>

#include "tensord/lib/framework/variable.h"

namespace tensord {

absl::Status ReadRef(Tensor& value) {
  if (!IsRef(value)) return absl::OkStatus();
  ASSIGN_OR_RETURN(value, value.scalar<VariableRef>()->Read());
  return absl::OkStatus();
}

Tensor PeekValue(Tensor value) { return ReadRef(value).ok() ? std::move(value) : Tensor(); }

absl::Status CheckInitialized(const Tensor& value) {
  if (!IsRef(value)) return absl::OkStatus();
  Variable& variable = *value.scalar<VariableRef>();
  const std::shared_lock lock(variable.mutex());
  return variable.value().has_value() ? absl::OkStatus() : variable.Uninitialized();
}

absl::Status CheckOutputs(absl::Span<const EdgeType> declared, absl::Span<const Tensor> outputs) {
  for (size_t i = 0; i < declared.size(); ++i) {
    const Tensor& output = outputs[i];
    if (!output.has_value()) return Internal("Output ", i, " was given no value");
    const DataType dtype = IsRef(output) ? output.scalar<VariableRef>()->dtype() : output.dtype();
    if (dtype != declared[i].dtype || (declared[i].is_ref && !IsRef(output))) {
      return Internal("Output ", i, " of type ", dtype, IsRef(output) ? "_ref" : "",
                      " does not match declared output type ", declared[i].dtype,
                      declared[i].is_ref ? "_ref" : "");
    }
  }
  return absl::OkStatus();
}

}  // namespace tensord
