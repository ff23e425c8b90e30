#include "tensord/lib/kernels/growing/row_ops.h"

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/escaping.h"
#include "tensord/lib/kernels/growing/marked_call.h"
#include "tensord/lib/kernels/state/resource_access.h"

namespace tensord {
namespace {

using Table = std::shared_ptr<GrowingTable>;

constexpr int kKeys = MarkedCall::kNumHandles;

// The attrs of MutableHashTableOfTensorsV2, whose place it takes.
constexpr std::string_view kCreate =
    "_GrowingTable() -> (table_handle: resource) {container: string = ''; "
    "shared_name: string = ''; use_node_name_sharing: bool = false; key_dtype: type; "
    "value_dtype: type; value_shape: shape = <>} stateful";

// "items" in "tensord.embedding:items:0/2".
std::string NameInProgram(std::string_view shared_name) {
  shared_name.remove_prefix(shared_name.find(':') + 1);
  return absl::CEscape(shared_name.substr(0, shared_name.find(':')));
}

struct Create {
  explicit Create(const Attrs& attrs)
      : name(NameInProgram(attrs.String("shared_name"))),
        spec{attrs.Type("key_dtype"),
             attrs.Type("value_dtype"),
             {},
             attrs.ShapeValue("value_shape").value_or(Shape())},
        handle(Tensor::Scalar(SharedOrPrivateHandle(attrs, LookupTable::kTypeName))) {
    if (spec.key_dtype != DataType::kInt64 || spec.value_dtype != DataType::kInt32 ||
        spec.value_shape.rank() != 1 || !spec.Validate().ok()) {
      attrs.Reject(Error("it must map int64 to a vector of int32, not ", spec.key_dtype, " to ",
                         spec.value_dtype, spec.value_shape));
    }
  }

  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(const auto table, context.device().resources->LookupOrCreate<LookupTable>(
                                           handle.scalar<ResourceHandle>(), [&] {
                                             return std::make_shared<GrowingTable>(name, spec);
                                           }));
    if (table->spec().value_shape == spec.value_shape) return handle;
    return Error("the task has it with another width or dtype: its rows have the shape ",
                 table->spec().value_shape, " in 32-bit words with their step, not ",
                 spec.value_shape);
  }

  template <typename... Parts>
  absl::Status Error(const Parts&... parts) const {
    return InvalidArgument("Embedding table '", name, "': ", parts...);
  }

  std::string name;
  TableSpec spec;
  Tensor handle;
};

absl::StatusOr<GrowingTable::Keys> KeysIn(const Context& context) {
  const Tensor& keys = context.input(kKeys);
  if (keys.rank() == 1) return keys.span<int64_t>();
  return InvalidArgument("the keys must be a vector, not ", keys.shape());
}

// The argument after the keys.
absl::StatusOr<const float*> RowsIn(const Context& context, const TableMark& mark) {
  const Tensor& rows = context.input(kKeys + 1);
  const Shape wanted = {context.input(kKeys).num_elements(), mark.layout.dim};
  if (rows.shape() == wanted) return rows.data<float>();
  return InvalidArgument("want a row for each key, of shape ", wanted, ", got ", rows.shape());
}

// A function must give something for a graph to wait for.
absl::Status Finish(Context& context, const absl::Status& status) {
  if (status.ok() && context.num_outputs() > 0) context.set_output(0, Tensor::Scalar(true));
  return status;
}

struct FindRows {
  explicit FindRows(const Attrs& attrs) : call(attrs) {
    call.Expect(attrs, {DataType::kInt64}, {DataType::kFloat});
  }

  absl::Status operator()(Context& context) const {
    return call.Run(context, [&](const Table& table) -> absl::Status {
      ASSIGN_OR_RETURN(const auto keys, KeysIn(context));
      const Shape shape = {static_cast<int64_t>(keys.size()), call.mark().layout.dim};
      ASSIGN_OR_RETURN(Tensor rows, context.Allocate(DataType::kFloat, shape));
      RETURN_IF_ERROR(table->FindRows(context, call.mark(), keys, rows.mutable_data<float>()));
      if (context.num_outputs() > 0) context.set_output(0, std::move(rows));
      return absl::OkStatus();
    });
  }

  MarkedCall call;
};

struct UpdateRows {
  explicit UpdateRows(const Attrs& attrs) : call(attrs) {
    call.Expect(attrs, {DataType::kInt64, DataType::kFloat, DataType::kFloat, DataType::kInt64},
                {DataType::kBool});
  }

  absl::Status operator()(Context& context) const {
    return call.Run(context, [&](const Table& table) -> absl::Status {
      ASSIGN_OR_RETURN(const auto keys, KeysIn(context));
      ASSIGN_OR_RETURN(const float* const gradients, RowsIn(context, call.mark()));
      const Tensor& rate = context.input(kKeys + 2);
      if (rate.rank() != 0) return InvalidArgument("the learning rate must be a scalar");
      ASSIGN_OR_RETURN(const int64_t step, StepIn(context.input(kKeys + 3)));
      return Finish(context, table->UpdateRows(context, call.mark(), keys, gradients,
                                               rate.scalar<float>(), step));
    });
  }

  MarkedCall call;
};

struct AssignRows {
  explicit AssignRows(const Attrs& attrs) : call(attrs) {
    call.Expect(attrs, {DataType::kInt64, DataType::kFloat, DataType::kInt64}, {DataType::kBool});
  }

  absl::Status operator()(Context& context) const {
    return call.Run(context, [&](const Table& table) -> absl::Status {
      ASSIGN_OR_RETURN(const auto keys, KeysIn(context));
      ASSIGN_OR_RETURN(const float* const rows, RowsIn(context, call.mark()));
      ASSIGN_OR_RETURN(const int64_t step, StepIn(context.input(kKeys + 2)));
      return Finish(context, table->AssignRows(context, call.mark(), keys, rows, step));
    });
  }

  MarkedCall call;
};

struct RemoveRows {
  explicit RemoveRows(const Attrs& attrs) : call(attrs) {
    call.Expect(attrs, {DataType::kInt64, DataType::kInt64}, {DataType::kBool});
  }

  absl::Status operator()(Context& context) const {
    return call.Run(context, [&](const Table& table) -> absl::Status {
      ASSIGN_OR_RETURN(const auto keys, KeysIn(context));
      ASSIGN_OR_RETURN(const int64_t step, StepIn(context.input(kKeys + 1)));
      return Finish(context, table->RemoveRows(context, call.mark(), keys, step));
    });
  }

  MarkedCall call;
};

}  // namespace

void RegisterGrowingRowOps(OpRegistry& ops) {
  CHECK_OK(ops.Declare(kCreate));
  ops.Add<Create>("_GrowingTable");
  MarkedCall::Add<FindRows>(ops, "_GrowingTableFind");
  MarkedCall::Add<UpdateRows>(ops, "_GrowingTableUpdate");
  MarkedCall::Add<AssignRows>(ops, "_GrowingTableAssign");
  MarkedCall::Add<RemoveRows>(ops, "_GrowingTableRemove");
}

}  // namespace tensord
