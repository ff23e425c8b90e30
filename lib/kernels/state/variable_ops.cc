#include "tensord/lib/kernels/state/variable_ops.h"

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "tensord/lib/framework/variable_list.h"
#include "tensord/lib/kernels/array/gather.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/state/ref_variable.h"
#include "tensord/lib/kernels/state/resource_access.h"
#include "tensord/lib/kernels/state/variable_access.h"

namespace tensord {
namespace {

struct VariableV2 {
  explicit VariableV2(const Attrs& attrs)
      : handle(AddressOfNode(attrs, RefVariable::kTypeName, attrs.node_name())),
        dtype(attrs.Type("dtype")),
        shape(attrs.ShapeValue("shape")) {}

  absl::StatusOr<Tensor> operator()(Context& context) const {
    const auto create = [&] {
      return std::make_shared<RefVariable>(handle.address().name, dtype, shape);
    };
    ASSIGN_OR_RETURN(VariableRef variable, LookupOrCreateVariable<RefVariable>(
                                               *context.device().resources, handle, create));
    RETURN_IF_ERROR(CheckVariableType(*variable, dtype));
    return Tensor::Scalar(std::move(variable));
  }

  ResourceHandle handle;
  DataType dtype;
  PartialShape shape;
};

// Only its references own it, so it ends with its step even if that fails.
struct TemporaryVariable {
  explicit TemporaryVariable(const Attrs& attrs)
      : name(attrs.String("var_name")),
        dtype(attrs.Type("dtype")),
        shape(attrs.ShapeValue("shape")) {
    if (name.empty()) name = attrs.node_name();
  }

  absl::StatusOr<Tensor> operator()(Context& /*context*/) const {
    ASSIGN_OR_RETURN(Tensor zeros, Tensor::Zeros(dtype, shape.value_or(Shape())));
    return Tensor::Scalar(std::make_shared<Variable>(name, dtype, std::move(zeros)));
  }

  std::string name;
  DataType dtype;
  PartialShape shape;
};

struct DestroyTemporaryVariable {
  explicit DestroyTemporaryVariable(const Attrs& attrs) : name(attrs.String("var_name")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& ref) const {
    Variable& variable = *ref.scalar<VariableRef>();
    if (variable.name() != name) return NotFound("Temporary variable ", name, " does not exist.");
    return variable.Read(context.waiter());
  }

  std::string name;
};

struct VarHandleOp : HandleOp {
  explicit VarHandleOp(const Attrs& attrs)
      : HandleOp(attrs, Variable::kTypeName, {{attrs.Type("dtype"), attrs.ShapeValue("shape")}}) {}
};

absl::StatusOr<Tensor> ReadVariable(const Context& context, const Tensor& handle, DataType dtype) {
  ASSIGN_OR_RETURN(const VariableRef variable, FindVariableToRead(context, handle, dtype));
  return variable->Read(context.waiter());
}

struct ReadVariableOp {
  explicit ReadVariableOp(const Attrs& attrs) : dtype(attrs.Type("dtype")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& handle) const {
    return ReadVariable(context, handle, dtype);
  }

  DataType dtype;
};

// Like ReadVariableOp, but outputs a reference, so that a save can take a snapshot of the variable
// itself. lib/graph/optimizer/checkpoint_streaming.h puts it into graphs.
struct LendVariableOp {
  static constexpr std::string_view kSignature =
      "_LendVariableOp(resource: resource) -> (value: dtype) {dtype: type} stateful";

  explicit LendVariableOp(const Attrs& attrs) : dtype(attrs.Type("dtype")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& handle) const {
    ASSIGN_OR_RETURN(VariableRef variable, FindVariableToRead(context, handle, dtype));
    return Tensor::Scalar(std::move(variable));
  }

  DataType dtype;
};

struct ReadVariablesOp {
  explicit ReadVariablesOp(const Attrs& attrs) : dtypes(attrs.TypeList("dtypes")) {
    if (attrs.Int("N") != dtypes.size())
      attrs.Reject(InvalidArgument("Want one dtype per variable"));
  }

  absl::Status operator()(Context& context) const {
    for (int i = 0; i < context.num_inputs(); ++i) {
      ASSIGN_OR_RETURN(Tensor value, ReadVariable(context, context.input(i), dtypes[i]));
      context.set_output(i, std::move(value));
    }
    return absl::OkStatus();
  }

  std::vector<DataType> dtypes;
};

struct IsInitialized {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    const absl::StatusOr<VariableRef> variable = FindVariable(context, input);
    return Tensor::Scalar(variable.ok() && (*variable)->is_initialized());
  }
};

struct VariableShape {
  explicit VariableShape(const Attrs& attrs) : out_type(attrs.Type("out_type")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& handle) const {
    ASSIGN_OR_RETURN(const VariableRef variable, FindVariable(context, handle));
    ASSIGN_OR_RETURN(const Shape shape, variable->shape());
    return MakeIntegers(out_type, {shape.rank()}, shape.dims());
  }

  DataType out_type;
};

struct ResourceGather {
  explicit ResourceGather(const Attrs& attrs)
      : dtype(attrs.Type("dtype")),
        batch_dims(attrs.Int("batch_dims")),
        replaces_read(attrs.Has("_replaces_read")) {
    if (batch_dims < 0) attrs.Reject(InvalidArgument("batch_dims is negative (", batch_dims, ")"));
  }

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& handle,
                                    const Tensor& indices) const {
    ASSIGN_OR_RETURN(const VariableRef variable, replaces_read
                                                     ? FindVariableToRead(context, handle, dtype)
                                                     : FindVariable(context, handle, dtype));
    return Gather(context, *variable, indices, /*axis=*/batch_dims, batch_dims);
  }

  DataType dtype;
  int64_t batch_dims;
  bool replaces_read;  // See lib/graph/optimizer/table_reads.h.
};

struct ResourceGatherNd {
  explicit ResourceGatherNd(const Attrs& attrs) : dtype(attrs.Type("dtype")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& handle,
                                    const Tensor& indices) const {
    ASSIGN_OR_RETURN(const VariableRef variable, FindVariable(context, handle, dtype));
    return GatherNd(context, *variable, indices);
  }

  DataType dtype;
};

// tensord has no copy-on-read mode to turn off, so this only checks that the variable exists.
struct DisableCopyOnRead {
  absl::Status operator()(Context& context, const Tensor& handle) const {
    const absl::Status found = FindVariable(context, handle).status();
    return absl::IsNotFound(found) ? FailedPrecondition(found.message()) : found;
  }
};

struct DestroyResourceOp {
  explicit DestroyResourceOp(const Attrs& attrs)
      : ignore_lookup_error(attrs.Bool("ignore_lookup_error")) {}

  absl::Status operator()(Context& context, const Tensor& input) const {
    ASSIGN_OR_RETURN(const ResourceHandle* handle, LocalHandle(context, input));
    const absl::Status deleted = context.device().resources->Delete(*handle);
    return ignore_lookup_error && absl::IsNotFound(deleted) ? absl::OkStatus() : deleted;
  }

  bool ignore_lookup_error;
};

}  // namespace

void RegisterVariableOps(OpRegistry& ops) {
  CHECK_OK(ops.Declare(LendVariableOp::kSignature));
  ops.Add<VariableV2>("Variable")
      .Add<VariableV2>("VariableV2")
      .Add<TemporaryVariable>("TemporaryVariable")
      .Add<DestroyTemporaryVariable>("DestroyTemporaryVariable")
      .Add<IsInitialized>("IsVariableInitialized")
      .Add<VarHandleOp>("VarHandleOp")
      .Add<IsInitialized>("VarIsInitializedOp")
      .Add<ReadVariableOp>("ReadVariableOp")
      .Add<LendVariableOp>("_LendVariableOp")
      .Add<ReadVariablesOp>("_ReadVariablesOp")
      .Add<VariableShape>("VariableShape")
      .Add<ResourceGather>("ResourceGather")
      .Add<ResourceGatherNd>("ResourceGatherNd")
      .Add<DisableCopyOnRead>("DisableCopyOnRead")
      .Add<DestroyResourceOp>("DestroyResourceOp");
}

}  // namespace tensord
