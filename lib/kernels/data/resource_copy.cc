#include "tensord/lib/kernels/data/resource_copy.h"

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/framework/tensor_footprint.h"
#include "tensord/lib/framework/value_snapshot.h"
#include "tensord/lib/kernels/state/resource_access.h"
#include "tensord/lib/kernels/table/hash_tables.h"
#include "tensord/platform/random.h"

namespace tensord {
namespace {

using tensorflow::NodeDef;

tensorflow::AttrValue& Attr(NodeDef& node, std::string_view name) {
  return (*node.mutable_attr())[name];
}

// Variants and handles may have no form that another task reads.
bool IsCopyable(DataType dtype) { return IsPlain(dtype) || dtype == DataType::kString; }

std::optional<ResourceCopy> CopyVariable(Variable& variable) {
  absl::StatusOr<Tensor> value = ValueSnapshot::ReadBlocking(variable);
  if (!value.ok() || !IsCopyable(value->dtype())) return std::nullopt;
  ResourceCopy copy;
  copy.create.set_op("VarHandleOp");
  Attr(copy.create, "shared_name").set_s(kAnonymousResourceName);
  Attr(copy.create, "dtype").set_type(ToProto(value->dtype()));
  EncodeShape(value->shape(), *Attr(copy.create, "shape").mutable_shape());
  copy.fill.set_op("AssignVariableOp");
  Attr(copy.fill, "dtype").set_type(ToProto(value->dtype()));
  copy.contents = {*std::move(value)};
  return copy;
}

// Null for a table that is not copied.
const char* OpThatMakes(const LookupTable& table) {
  if (!IsCopyable(table.spec().value_dtype)) return nullptr;
  if (dynamic_cast<const StaticTable*>(&table) != nullptr) {
    return table.size() > 0 ? "HashTableV2" : nullptr;
  }
  if (dynamic_cast<const MutableTable*>(&table) == nullptr) return nullptr;
  return table.spec().value_shape.rank() == 0 ? "MutableHashTableV2"
                                              : "MutableHashTableOfTensorsV2";
}

// It brings its entries even if they came from a file, which the reader may lack.
absl::StatusOr<std::optional<ResourceCopy>> CopyTable(const LookupTable& table, size_t max_bytes) {
  const TableSpec& spec = table.spec();
  const char* const op = OpThatMakes(table);
  const size_t row_bytes = DataTypeSize(spec.key_dtype) +
                           DataTypeSize(spec.value_dtype) * spec.value_shape.num_elements();
  if (op == nullptr || table.size() > max_bytes / row_bytes) return std::nullopt;
  TableEntries entries;
  RETURN_IF_ERROR(
      VariableWaiter::Block(Cancellation(), [&](VariableWaiter* waiter) -> absl::Status {
        ASSIGN_OR_RETURN(entries, table.Export(waiter));
        return absl::OkStatus();
      }));
  ResourceCopy copy;
  copy.create.set_op(op);
  // On a stock task, any other table would end with its kernel.
  Attr(copy.create, "use_node_name_sharing").set_b(true);
  Attr(copy.create, "key_dtype").set_type(ToProto(spec.key_dtype));
  Attr(copy.create, "value_dtype").set_type(ToProto(spec.value_dtype));
  if (spec.value_shape.rank() > 0) {
    EncodeShape(spec.value_shape, *Attr(copy.create, "value_shape").mutable_shape());
  }
  copy.fill.set_op("LookupTableImportV2");
  Attr(copy.fill, "Tin").set_type(ToProto(spec.key_dtype));
  Attr(copy.fill, "Tout").set_type(ToProto(spec.value_dtype));
  copy.contents = {std::move(entries.keys), std::move(entries.values)};
  return copy;
}

}  // namespace

absl::StatusOr<std::optional<ResourceCopy>> CopyResource(const Device& device,
                                                         const ResourceHandle& handle,
                                                         size_t max_bytes) {
  if (handle.address().device != device.name) return std::nullopt;
  std::optional<ResourceCopy> copy;
  if (const auto variable = device.resources->Lookup<Variable>(handle); variable.ok()) {
    copy = CopyVariable(**variable);
  } else if (const auto table = device.resources->Lookup<LookupTable>(handle); table.ok()) {
    ASSIGN_OR_RETURN(copy, CopyTable(**table, max_bytes));
  }
  if (!copy) return copy;
  for (const Tensor& tensor : copy->contents) copy->bytes += ContentBytes(tensor);
  if (copy->bytes > max_bytes) return std::nullopt;
  RETURN_IF_ERROR(CheckRoomFor(copy->contents, "writing a dataset's graph"));
  copy->create.set_name(absl::StrCat(copy->create.op(), "/", absl::Hex(RandomId())));
  return copy;
}

void MakeCopyPrivate(NodeDef& node) { node.mutable_attr()->erase("use_node_name_sharing"); }

}  // namespace tensord
