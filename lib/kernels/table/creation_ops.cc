#include "tensord/lib/kernels/table/creation_ops.h"

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "tensord/lib/kernels/state/reference_handle.h"
#include "tensord/lib/kernels/state/resource_access.h"
#include "tensord/lib/kernels/table/dense_table.h"
#include "tensord/lib/kernels/table/hash_tables.h"

namespace tensord {
namespace {

using TablePtr = std::shared_ptr<LookupTable>;

Shape ValueShape(const Attrs& attrs) {
  if (!attrs.Has("value_shape")) return {};
  const PartialShape shape = attrs.ShapeValue("value_shape");
  if (!shape) attrs.Reject(InvalidArgument("value_shape must be fully known"));
  return shape.value_or(Shape());
}

// Each maker has the `spec` that its node asks for.
template <typename Table>
struct HashTableMaker {
  explicit HashTableMaker(const Attrs& attrs)
      : spec{attrs.Type("key_dtype"), attrs.Type("value_dtype"), {}, ValueShape(attrs)} {
    attrs.Reject(spec.Validate());
    if (attrs.Has("value_shape") && spec.value_shape.rank() != 1) {
      attrs.Reject(InvalidArgument("Default value must be a vector, got shape ", spec.value_shape));
    }
  }

  absl::StatusOr<TablePtr> operator()(const Context& /*context*/) const {
    return std::make_shared<Table>(spec);
  }

  TableSpec spec;
};

struct DenseTableMaker {
  explicit DenseTableMaker(const Attrs& attrs)
      : spec{attrs.Type("key_dtype"), attrs.Type("value_dtype"), {}, ValueShape(attrs)},
        initial_num_buckets(attrs.Int("initial_num_buckets")),
        max_load_factor(attrs.Float("max_load_factor")) {}

  absl::StatusOr<TablePtr> operator()(const Context& context) const {
    return DenseTable::Create(
        {context.input(0), context.num_inputs() > 1 ? context.input(1) : Tensor(), spec.value_dtype,
         spec.value_shape, initial_num_buckets, max_load_factor});
  }

  TableSpec spec;
  int64_t initial_num_buckets;
  float max_load_factor;
};

// Of two steps that race to make a table, only the first one's is kept.
template <typename Maker>
absl::Status EnsureTable(const Context& context, const ResourceHandle& handle, const Maker& make) {
  ResourceMgr& resources = *context.device().resources;
  absl::StatusOr<TablePtr> table = resources.Lookup<LookupTable>(handle);
  if (!table.ok()) {
    ASSIGN_OR_RETURN(TablePtr made, make(context));
    table = resources.LookupOrCreate<LookupTable>(handle, [&] { return made; });
    RETURN_IF_ERROR(table.status());
  }
  const absl::Status fits = (*table)->spec().CheckTypes(make.spec.key_dtype, make.spec.value_dtype);
  return fits.ok() ? fits : WithSuffix(fits, absl::StrCat(" for table ", handle.address().name));
}

ResourceHandle HandleOfNode(const Attrs& attrs) {
  if (!attrs.Bool("use_node_name_sharing")) {
    return SharedOrPrivateHandle(attrs, LookupTable::kTypeName);
  }
  return ResourceHandle(AddressOfNode(attrs, LookupTable::kTypeName, attrs.node_name()));
}

template <typename Maker>
struct NamedTable {
  explicit NamedTable(const Attrs& attrs)
      : make(attrs),
        handle(HandleOfNode(attrs)),
        output(absl::EndsWith(attrs.op(), "V2") ? Tensor::Scalar(handle)
                                                : AsReference(handle.address())) {}

  absl::StatusOr<Tensor> operator()(Context& context) const {
    RETURN_IF_ERROR(EnsureTable(context, handle, make));
    return output;
  }

  Maker make;
  ResourceHandle handle;
  Tensor output;
};

// A new table on each run, which ends with the last copy of its handle.
template <typename Maker>
struct AnonymousTable {
  explicit AnonymousTable(const Attrs& attrs) : make(attrs) {}

  absl::StatusOr<Tensor> operator()(Context& context) const {
    const Device& device = context.device();
    ResourceHandle handle(
        {device.name, device.resources->default_container(), PrivateResourceName("AnonymousTable"),
         std::string(LookupTable::kTypeName)},
        device.resources);
    RETURN_IF_ERROR(EnsureTable(context, handle, make));
    return Tensor::Scalar(std::move(handle));
  }

  Maker make;
};

template <typename Maker>
void AddTable(OpRegistry& ops, TypeSet values, std::string_view by_reference,
              std::string_view by_handle, std::string_view anonymous) {
  const TypeSet keys = kIndexTypes | Types<std::string>();
  ops.Add<NamedTable<Maker>>(by_reference, {{"key_dtype", keys}, {"value_dtype", values}});
  ops.Add<NamedTable<Maker>>(by_handle, {{"key_dtype", keys}, {"value_dtype", values}});
  ops.Add<AnonymousTable<Maker>>(anonymous, {{"key_dtype", keys}, {"value_dtype", values}});
}

}  // namespace

void RegisterTableCreationOps(OpRegistry& ops) {
  constexpr auto kComparable = kPlainTypes | Types<std::string>();
  constexpr auto kAny = kComparable | Types<Variant, ResourceHandle>();
  AddTable<HashTableMaker<StaticTable>>(ops, kComparable, "HashTable", "HashTableV2",
                                        "AnonymousHashTable");
  AddTable<HashTableMaker<MutableTable>>(ops, kAny, "MutableHashTable", "MutableHashTableV2",
                                         "AnonymousMutableHashTable");
  AddTable<HashTableMaker<MutableTable>>(ops, kAny, "MutableHashTableOfTensors",
                                         "MutableHashTableOfTensorsV2",
                                         "AnonymousMutableHashTableOfTensors");
  AddTable<DenseTableMaker>(ops, kAny, "MutableDenseHashTable", "MutableDenseHashTableV2",
                            "AnonymousMutableDenseHashTable");
}

}  // namespace tensord
