#include "tensord/lib/kernels/state/variable_access.h"

#include "tensord/lib/kernels/state/resource_access.h"

namespace tensord {

absl::StatusOr<VariableRef> FindVariable(const Context& context, const Tensor& input) {
  if (input.dtype() == DataType::kRef) return input.scalar<VariableRef>();
  return FindResource<Variable>(context, input);
}

absl::StatusOr<VariableRef> FindVariable(const Context& context, const Tensor& input,
                                         DataType dtype) {
  ASSIGN_OR_RETURN(VariableRef variable, FindVariable(context, input));
  RETURN_IF_ERROR(CheckVariableType(*variable, dtype));
  return variable;
}

absl::StatusOr<VariableRef> FindVariableToRead(const Context& context, const Tensor& handle,
                                               DataType dtype) {
  absl::StatusOr<VariableRef> variable = FindVariable(context, handle, dtype);
  if (!absl::IsNotFound(variable.status())) return variable;
  const ResourceHandle::Address& address = handle.scalar<ResourceHandle>().address();
  return FailedPrecondition("Could not find variable ", address.name, " in container ",
                            address.container, ". It is uninitialized, or has been deleted.");
}

absl::Status CheckVariableType(const Variable& variable, DataType dtype) {
  if (variable.dtype() == dtype) return absl::OkStatus();
  return InvalidArgument("Trying to use variable ", variable.name(), " with wrong dtype. Expected ",
                         variable.dtype(), " got ", dtype);
}

}  // namespace tensord
