#include "tensord/lib/kernels/table/table_codecs.h"

#include <memory>
#include <utility>

#include "tensord/lib/framework/resource_state.h"
#include "tensord/lib/kernels/table/dense_table.h"
#include "tensord/lib/kernels/table/hash_tables.h"

namespace tensord {
namespace {

using TablePtr = std::shared_ptr<LookupTable>;

// Its entries are exported only when they are written, so that few copies exist at a time.
ResourceState CaptureTable(const TablePtr& table) {
  ResourceState state;
  state.AddType(table->spec().key_dtype);
  state.AddType(table->spec().value_dtype);
  state.AddShape(table->spec().value_shape);
  state.more = [table](ResourceState::Sink sink) -> absl::Status {
    if (table->size() == 0) return absl::OkStatus();
    TableEntries entries;
    RETURN_IF_ERROR(VariableWaiter::Block({}, [&](VariableWaiter* waiter) -> absl::Status {
      ASSIGN_OR_RETURN(entries, table->Export(waiter));
      return absl::OkStatus();
    }));
    RETURN_IF_ERROR(sink(entries.keys));
    return sink(entries.values);
  };
  return state;
}

absl::StatusOr<TableSpec> ReadSpec(StateReader& state) {
  TableSpec spec;
  ASSIGN_OR_RETURN(spec.key_dtype, state.Type());
  ASSIGN_OR_RETURN(spec.value_dtype, state.Type());
  ASSIGN_OR_RETURN(const PartialShape value_shape, state.ShapeValue());
  spec.value_shape = value_shape.value_or(Shape{-1});
  RETURN_IF_ERROR(spec.Validate());
  return spec;
}

absl::StatusOr<TablePtr> Fill(TablePtr table, StateReader& state) {
  if (state.empty()) return table;
  ASSIGN_OR_RETURN(const Tensor keys, state.Next());
  ASSIGN_OR_RETURN(const Tensor values, state.Next());
  RETURN_IF_ERROR(table->Import(keys, values, /*waiter=*/nullptr));
  return table;
}

template <typename Table>
absl::StatusOr<TablePtr> LoadHashTable(StateReader& state) {
  ASSIGN_OR_RETURN(const TableSpec spec, ReadSpec(state));
  return Fill(std::make_shared<Table>(spec), state);
}

ResourceState CaptureDenseTable(const std::shared_ptr<DenseTable>& table) {
  ResourceState state = CaptureTable(table);
  const DenseTable::Options& options = table->options();
  state.values.insert(state.values.end(), {options.empty_key, options.deleted_key,
                                           Tensor::Scalar(options.max_load_factor)});
  state.AddInt(options.initial_num_buckets);
  return state;
}

absl::StatusOr<TablePtr> LoadDenseTable(StateReader& state) {
  ASSIGN_OR_RETURN(const TableSpec spec, ReadSpec(state));
  DenseTable::Options options{{}, {}, spec.value_dtype, spec.value_shape};
  ASSIGN_OR_RETURN(options.empty_key, state.Next());
  ASSIGN_OR_RETURN(options.deleted_key, state.Next());
  ASSIGN_OR_RETURN(const Tensor max_load_factor, state.Next(DataType::kFloat, 0));
  options.max_load_factor = max_load_factor.scalar<float>();
  ASSIGN_OR_RETURN(options.initial_num_buckets, state.Int());
  ASSIGN_OR_RETURN(TablePtr table, DenseTable::Create(options));
  return Fill(std::move(table), state);
}

}  // namespace

void RegisterTableCodecs() {
  RegisterResourceCodec<StaticTable>("static table", CaptureTable, LoadHashTable<StaticTable>);
  RegisterResourceCodec<MutableTable>("mutable table", CaptureTable, LoadHashTable<MutableTable>);
  RegisterResourceCodec<DenseTable>("dense table", CaptureDenseTable, LoadDenseTable);
}

}  // namespace tensord
