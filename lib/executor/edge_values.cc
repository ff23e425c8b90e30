#include "tensord/lib/executor/edge_values.h"

#include <cstddef>
#include <utility>

#include "tensord/lib/framework/value_snapshot.h"
#include "tensord/lib/framework/variable.h"

namespace tensord {

absl::StatusOr<bool> ReadRefInputs(const Plan::Node& node, absl::Span<Tensor> inputs,
                                   VariableWaiter* waiter) {
  const bool is_switch = node.kind == Plan::Kind::kSwitch || node.kind == Plan::Kind::kSwitchN;
  const bool is_kernel = node.kernel != nullptr;
  if (is_kernel && node.keeps_refs) return false;
  bool has_read = false;
  for (size_t i = is_switch ? 1 : 0; i < inputs.size(); ++i) {
    if (!IsRef(inputs[i]) || (is_kernel && node.info->types->inputs[i].is_ref)) continue;
    ASSIGN_OR_RETURN(inputs[i], inputs[i].scalar<VariableRef>()->Read(waiter));
    has_read = true;
  }
  return has_read;
}

Tensor PeekValue(const Tensor& value) {
  if (!IsRef(value)) return value;
  return ValueSnapshot::ReadBlocking(*value.scalar<VariableRef>()).value_or(Tensor());
}

std::optional<ValueType> PeekType(const Tensor& value) {
  if (!value.has_value()) return std::nullopt;
  if (!IsRef(value)) return ValueType{value.dtype(), value.shape()};
  const Variable& variable = *value.scalar<VariableRef>();
  absl::StatusOr<Shape> shape = variable.shape();
  if (!shape.ok()) return std::nullopt;
  return ValueType{variable.dtype(), *std::move(shape)};
}

absl::Status CheckInitialized(const Tensor& value) {
  if (!IsRef(value)) return absl::OkStatus();
  const Variable& variable = *value.scalar<VariableRef>();
  return variable.is_initialized() ? absl::OkStatus() : variable.Uninitialized();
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
