#include "tensord/lib/framework/variable_writer.h"

#include "absl/cleanup/cleanup.h"

namespace tensord {

absl::Status VariableWriter::Lock(absl::Span<Variable* const> variables) {
  if (!locks_.TryLock(variables, VariableLock::Mode::kWrite, waiter_)) return VariableBusy();
  for (Variable* variable : variables) variable->floor().Set(std::nullopt);
  return absl::OkStatus();
}

void VariableWriter::Assign(Variable& variable, Tensor value) {
  spares_.emplace_back(nullptr, variable.Replace(std::move(value)));
}

absl::Status VariableWriter::AssignComputed(Variable& variable, const Tensor& operand,
                                            absl::FunctionRef<absl::StatusOr<Tensor>()> compute) {
  absl::StatusOr<Tensor> result;
  bool is_in_place = false;
  {
    const absl::Cleanup take_back = [&, shape = variable.value_.shape()]() mutable {
      variable.value_ = operand.Reshaped(std::move(shape));
    };
    variable.value_.Reset();
    is_in_place = operand.IsSoleOwner();
    if (is_in_place) result = compute();
  }
  if (!is_in_place) result = variable.MakeSecond(compute, waiter_);
  RETURN_IF_ERROR(result.status());
  variable.Replace(*std::move(result));  // `operand` still holds the old value.
  variable.is_borrowed_ = false;
  return absl::OkStatus();
}

absl::StatusOr<Tensor*> VariableWriter::Edit(Variable& variable) {
  RETURN_IF_ERROR(variable.MakeSoleOwner(&pool_, waiter_));
  return &variable.value_;
}

absl::StatusOr<VariableWriter::Buffers> VariableWriter::Rewrite(Variable& variable) {
  if (variable.changed_rows_ != nullptr) RETURN_IF_ERROR(variable.MakeSoleOwner(&pool_, waiter_));
  return Overwrite(variable);
}

absl::StatusOr<VariableWriter::Buffers> VariableWriter::Overwrite(Variable& variable) {
  Tensor& value = variable.value_;
  if (value.IsSoleOwner()) {
    // The caller may yet fail before it writes.
    RETURN_IF_ERROR(variable.MakeSoleOwner(&pool_, waiter_));
    return Buffers{value.data(), value.mutable_data()};
  }
  ASSIGN_OR_RETURN(Tensor fresh, variable.AllocateSecond(waiter_));
  spares_.emplace_back(&variable, std::move(fresh));
  return Buffers{value.data(), spares_.back().second.mutable_data()};
}

void VariableWriter::Commit() {
  for (auto& [variable, tensor] : spares_) {
    if (variable != nullptr) tensor = std::exchange(variable, nullptr)->Replace(std::move(tensor));
  }
}

}  // namespace tensord
