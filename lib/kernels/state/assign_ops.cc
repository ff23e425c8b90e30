#include "tensord/lib/kernels/state/assign_ops.h"

#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "tensord/lib/framework/piecewise_value.h"
#include "tensord/lib/framework/variable_list.h"
#include "tensord/lib/kernels/math/compute_type.h"
#include "tensord/lib/kernels/math/formulas.h"
#include "tensord/lib/kernels/state/combine.h"
#include "tensord/lib/kernels/state/ref_variable.h"
#include "tensord/lib/kernels/state/resource_access.h"
#include "tensord/lib/kernels/state/variable_access.h"

namespace tensord {
namespace {

// The shape that a validated assignment to a locked variable must have.
PartialShape RequiredShape(Variable& variable) {
  if (variable.value().has_value()) return variable.value().shape();
  const auto* ref_variable = dynamic_cast<const RefVariable*>(&variable);
  return ref_variable != nullptr ? ref_variable->declared_shape() : PartialShape();
}

// A resource variable comes into being with its first assignment.
absl::StatusOr<VariableRef> FindOrCreateVariable(const Context& context, const Tensor& input,
                                                 DataType dtype) {
  if (input.dtype() == DataType::kRef) return input.scalar<VariableRef>();
  ASSIGN_OR_RETURN(const ResourceHandle* handle, LocalHandle(context, input));
  return LookupOrCreateVariable<Variable>(*context.device().resources, *handle, [&] {
    return std::make_shared<Variable>(handle->address().name, dtype);
  });
}

// For a function of the variable's own value, as in `m = m * 0.9`. Gives false for any other.
absl::StatusOr<bool> AssignInPlace(const Context& context, const Tensor& target,
                                   const PiecewiseValue& value) {
  const VariableRef variable = FindVariable(context, target, value.dtype()).value_or(nullptr);
  if (variable == nullptr) return false;
  const std::lock_guard lock(variable->mutex());
  Tensor& held = variable->value();
  if (!held.has_value() || held.shape() != value.shape()) return false;
  const Tensor* const operand = value.FindOperand(held);
  if (operand == nullptr) return false;
  held.Reset();  // So that the operand can be the sole owner.
  const absl::Cleanup keep_on_failure = [&] {
    if (!held.has_value()) held = operand->Reshaped(value.shape());
  };
  ASSIGN_OR_RETURN(held, value.Evaluate(context));
  return true;
}

struct Assign {
  static constexpr bool kKeepsRefs = true;

  explicit Assign(const Attrs& attrs) : validate_shape(attrs.Bool("validate_shape")) {}

  absl::Status operator()(Context& context, const Tensor& target) const {
    Tensor value = context.TakeInput(1);  // Then holds the old value, to free it after the lock.
    if (value.dtype() == DataType::kRef) {
      // A restore in place ends so. To read the table would make a sparse update copy it.
      if (FindVariable(context, target).value_or(nullptr) == value.scalar<VariableRef>()) {
        ForwardRef(context);
        return absl::OkStatus();
      }
      ASSIGN_OR_RETURN(value, value.scalar<VariableRef>()->Read());
    } else if (const PiecewiseValue* const pieces = PiecewiseValue::In(value)) {
      ASSIGN_OR_RETURN(const bool is_assigned, AssignInPlace(context, target, *pieces));
      if (is_assigned) {
        ForwardRef(context);
        return absl::OkStatus();
      }
      ASSIGN_OR_RETURN(value, pieces->Evaluate(context));
    }
    ASSIGN_OR_RETURN(const VariableRef variable,
                     FindOrCreateVariable(context, target, value.dtype()));
    RETURN_IF_ERROR(CheckVariableType(*variable, value.dtype()));
    const std::lock_guard lock(variable->mutex());
    if (validate_shape && !AreCompatible(RequiredShape(*variable), value.shape())) {
      return InvalidArgument("Assign requires shapes of both tensors to match. lhs shape= ",
                             ToString(RequiredShape(*variable)), " rhs shape= ", value.shape());
    }
    std::swap(variable->value(), value);
    ForwardRef(context);
    return absl::OkStatus();
  }

  bool validate_shape;
};

template <Combiner kCombiner>
struct AssignUpdate {
  absl::Status operator()(Context& context, const Tensor& target, const Tensor& operand) const {
    const PiecewiseValue* const pieces = PiecewiseValue::In(operand);
    const DataType dtype = pieces != nullptr ? pieces->dtype() : operand.dtype();
    const Shape& shape = pieces != nullptr ? pieces->shape() : operand.shape();
    ASSIGN_OR_RETURN(const VariableRef variable, FindVariable(context, target, dtype));
    const std::lock_guard lock(variable->mutex());
    Tensor& value = variable->value();
    if (!value.has_value()) return variable->Uninitialized();
    if (value.shape() != shape) {
      return InvalidArgument("Cannot update variable with shape ", value.shape(),
                             " using a Tensor with shape ", shape, ", shapes must be equal.");
    }
    Rewrite rewrite;
    RETURN_IF_ERROR(rewrite.Begin(value));
    if (pieces != nullptr) {
      CombinePieces(context, *pieces, static_cast<const char*>(rewrite.before()),
                    static_cast<char*>(rewrite.after()));
    } else {
      RETURN_IF_ERROR(Combine(context.pool(), kCombiner, rewrite.before(), operand, rewrite.after(),
                              AllElements(operand.num_elements())));
    }
    rewrite.Commit();
    ForwardRef(context);
    return absl::OkStatus();
  }

  static void CombinePieces(const Context& context, const PiecewiseValue& pieces,
                            const char* before, char* after) {
    const RowFunction combine =
        FindMapping(kCombiner == Combiner::kAdd ? "AddV2" : "Sub", pieces.dtype()).row;
    const int64_t element_size = DataTypeSize(pieces.dtype());
    pieces.ForEachPiece(context, [&](int64_t first_element, const void* piece, int64_t size) {
      const int64_t offset = first_element * element_size;
      PiecewiseValue::PrefetchAfter(before + offset, size * element_size);
      combine({{before + offset, piece}, after + offset, size});
    });
  }
};

template <typename T>
struct CountUpTo {
  explicit CountUpTo(const Attrs& attrs) : limit(static_cast<T>(attrs.Int("limit"))) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& target) const {
    ASSIGN_OR_RETURN(const VariableRef variable, FindVariable(context, target, DataTypeOf<T>()));
    const std::lock_guard lock(variable->mutex());
    Tensor& value = variable->value();
    if (!value.has_value()) return variable->Uninitialized();
    if (value.rank() != 0) return InvalidArgument("input is not a scalar: ", value.shape());
    if (value.scalar<T>() >= limit) return OutOfRange("Reached limit of ", limit);
    return std::exchange(value, Tensor::Scalar<T>(value.scalar<T>() + 1));
  }

  T limit;
};

}  // namespace

void RegisterAssignOps(OpRegistry& ops) {
  ops.Add<Assign>("Assign")
      .Add<Assign>("AssignVariableOp")
      .Add<AssignUpdate<Combiner::kAdd>>("AssignAdd")
      .Add<AssignUpdate<Combiner::kAdd>>("AssignAddVariableOp", {{"dtype", kNumberTypes}})
      .Add<AssignUpdate<Combiner::kSub>>("AssignSub")
      .Add<AssignUpdate<Combiner::kSub>>("AssignSubVariableOp", {{"dtype", kNumberTypes}});
  for (const char* op : {"CountUpTo", "ResourceCountUpTo"}) {
    ops.Add<CountUpTo<int32_t>>(op, Types<int32_t>()).Add<CountUpTo<int64_t>>(op, Types<int64_t>());
  }
}

}  // namespace tensord
