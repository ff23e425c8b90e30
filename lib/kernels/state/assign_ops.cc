#include "tensord/lib/kernels/state/assign_ops.h"

#include <cstdint>
#include <memory>
#include <utility>

#include "tensord/lib/framework/piecewise_value.h"
#include "tensord/lib/framework/variable_list.h"
#include "tensord/lib/framework/variable_writer.h"
#include "tensord/lib/kernels/math/compute_type.h"
#include "tensord/lib/kernels/math/formulas.h"
#include "tensord/lib/kernels/state/combine.h"
#include "tensord/lib/kernels/state/ref_variable.h"
#include "tensord/lib/kernels/state/resource_access.h"
#include "tensord/lib/kernels/state/variable_access.h"

namespace tensord {
namespace {

// The shape that a validated assignment to a locked variable must have.
PartialShape RequiredShape(const Variable& variable) {
  if (const Tensor& value = VariableWriter::value(variable); value.has_value())
    return value.shape();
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

// A function of the variable's own value, as in `m = m * 0.9`, is computed in place.
absl::Status AssignPieces(const Context& context, const PiecewiseValue& pieces, Variable& variable,
                          VariableWriter& writer) {
  const Tensor& held = VariableWriter::value(variable);
  const bool fits = held.has_value() && held.shape() == pieces.shape();
  if (const Tensor* const operand = fits ? pieces.FindOperand(held) : nullptr) {
    return writer.AssignComputed(variable, *operand, [&] { return pieces.Evaluate(context); });
  }
  ASSIGN_OR_RETURN(Tensor value, pieces.Evaluate(context));
  writer.Assign(variable, std::move(value));
  return absl::OkStatus();
}

struct Assign {
  static constexpr bool kKeepsRefs = true;

  explicit Assign(const Attrs& attrs) : validate_shape(attrs.Bool("validate_shape")) {}

  absl::Status operator()(Context& context, const Tensor& target, const Tensor& input) const {
    Tensor read;
    if (input.dtype() == DataType::kRef) {
      // After a restore in place, the variable is assigned to itself.
      if (FindVariable(context, target).value_or(nullptr) == input.scalar<VariableRef>()) {
        ForwardRef(context);
        return absl::OkStatus();
      }
      ASSIGN_OR_RETURN(read, input.scalar<VariableRef>()->Read(context.waiter()));
    }
    const Tensor& value = read.has_value() ? read : input;
    const PiecewiseValue* const pieces = PiecewiseValue::In(value);
    const DataType dtype = pieces != nullptr ? pieces->dtype() : value.dtype();
    const Shape& shape = pieces != nullptr ? pieces->shape() : value.shape();
    ASSIGN_OR_RETURN(const VariableRef variable, FindOrCreateVariable(context, target, dtype));
    RETURN_IF_ERROR(CheckVariableType(*variable, dtype));
    VariableWriter writer(context);
    RETURN_IF_ERROR(writer.Lock({variable.get()}));
    if (validate_shape && !AreCompatible(RequiredShape(*variable), shape)) {
      return InvalidArgument("Assign requires shapes of both tensors to match. lhs shape= ",
                             ToString(RequiredShape(*variable)), " rhs shape= ", shape);
    }
    if (pieces != nullptr) {
      RETURN_IF_ERROR(AssignPieces(context, *pieces, *variable, writer));
      context.TakeInput(1).Reset();  // An operand may share the new value.
    } else {
      writer.Assign(*variable, read.has_value() ? std::move(read) : context.TakeInput(1));
    }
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
    VariableWriter writer(context);
    RETURN_IF_ERROR(writer.Lock({variable.get()}));
    const Tensor& value = VariableWriter::value(*variable);
    if (!value.has_value()) return variable->Uninitialized();
    if (value.shape() != shape) {
      return InvalidArgument("Cannot update variable with shape ", value.shape(),
                             " using a Tensor with shape ", shape, ", shapes must be equal.");
    }
    const bool may_be_operand = pieces != nullptr && VariableWriter::is_up_to_date(*variable);
    if (const Tensor* const own = may_be_operand ? pieces->FindOperand(value) : nullptr) {
      RETURN_IF_ERROR(writer.AssignComputed(
          *variable, *own, [&] { return CombineWithOwn(context, *pieces, *own); }));
      context.TakeInput(1).Reset();  // An operand may share the new value.
      ForwardRef(context);
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const VariableWriter::Buffers buffers, writer.Rewrite(*variable));
    if (pieces != nullptr) {
      CombinePieces(context, *pieces, buffers.before, buffers.after);
    } else {
      RETURN_IF_ERROR(Combine(context.pool(), kCombiner, buffers.before, operand, buffers.after,
                              AllElements(operand.num_elements())));
    }
    writer.Commit();
    ForwardRef(context);
    return absl::OkStatus();
  }

  // A change that depends on the variable's own value, as a moving average's does, is made in place
  // if no one else has read that.
  static absl::StatusOr<Tensor> CombineWithOwn(const Context& context, const PiecewiseValue& pieces,
                                               const Tensor& own) {
    ASSIGN_OR_RETURN(Tensor result, own.IsSoleOwner()
                                        ? own.Reshaped(pieces.shape())
                                        : context.Allocate(own.dtype(), pieces.shape()));
    CombinePieces(context, pieces, own.data(), result.mutable_data());
    return result;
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
    VariableWriter writer(context);
    RETURN_IF_ERROR(writer.Lock({variable.get()}));
    Tensor value = VariableWriter::value(*variable);
    if (!value.has_value()) return variable->Uninitialized();
    if (value.rank() != 0) return InvalidArgument("input is not a scalar: ", value.shape());
    if (value.scalar<T>() >= limit) return OutOfRange("Reached limit of ", limit);
    writer.Assign(*variable, Tensor::Scalar<T>(value.scalar<T>() + 1));
    return value;
  }

  T limit;
};

}  // namespace

void RegisterAssignOps(OpRegistry& ops) {
  ops.Add<Assign>("Assign")
      .Add<Assign>("AssignVariableOp")
      .Add<AssignUpdate<Combiner::kAdd>>("AssignAdd", kNumberTypes)
      .Add<AssignUpdate<Combiner::kAdd>>("AssignAddVariableOp", {{"dtype", kNumberTypes}})
      .Add<AssignUpdate<Combiner::kSub>>("AssignSub", kNumberTypes)
      .Add<AssignUpdate<Combiner::kSub>>("AssignSubVariableOp", {{"dtype", kNumberTypes}});
  for (const char* op : {"CountUpTo", "ResourceCountUpTo"}) {
    ops.Add<CountUpTo<int32_t>>(op, Types<int32_t>()).Add<CountUpTo<int64_t>>(op, Types<int64_t>());
  }
}

}  // namespace tensord
