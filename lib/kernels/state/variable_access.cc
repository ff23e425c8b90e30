#include "tensord/lib/kernels/state/variable_access.h"

#include <algorithm>
#include <functional>
#include <utility>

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

absl::Status CheckVariableType(const Variable& variable, DataType dtype) {
  if (variable.dtype() == dtype) return absl::OkStatus();
  return InvalidArgument("Trying to use variable ", variable.name(), " with wrong dtype. Expected ",
                         variable.dtype(), " got ", dtype);
}

WriteLocks::WriteLocks(absl::Span<const VariableRef> variables) {
  for (const VariableRef& variable : variables) locked_.push_back(variable.get());
  std::sort(locked_.begin(), locked_.end(), std::less<>());
  locked_.erase(std::unique(locked_.begin(), locked_.end()), locked_.end());
  for (Variable* variable : locked_) variable->mutex().lock();
}

WriteLocks::~WriteLocks() {
  for (Variable* variable : locked_) variable->mutex().unlock();
}

absl::Status MakeSoleOwner(Variable& variable) {
  Tensor& value = variable.value();
  if (value.IsSoleOwner()) return absl::OkStatus();
  for (Tensor* share : variable.live_shares()) {
    if (share->data() == value.data() && share->shape() == value.shape()) share->Reset();
  }
  absl::Status status;
  if (!value.IsSoleOwner()) {
    absl::StatusOr<Tensor> copy = value.Clone();
    status = copy.status();
    if (copy.ok()) value = *std::move(copy);
  }
  for (Tensor* share : variable.live_shares()) {
    if (!share->has_value()) *share = value;
  }
  return status;
}

absl::Status Rewrite::Begin(Tensor& value) {
  value_ = &value;
  if (value.IsSoleOwner()) return absl::OkStatus();
  ASSIGN_OR_RETURN(fresh_, Tensor::Allocate(value.dtype(), value.shape()));
  return absl::OkStatus();
}

void Rewrite::Commit() {
  if (fresh_.has_value()) *value_ = std::move(fresh_);
}

}  // namespace tensord
