#include "tensord/lib/kernels/sparse/serialization_ops.h"

#include <vector>

#include "tensord/lib/kernels/sparse/batching.h"
#include "tensord/lib/kernels/sparse/serialization.h"
#include "tensord/lib/kernels/sparse/sparse_tensor.h"

namespace tensord {
namespace {

struct SparseSerializer {
  explicit SparseSerializer(const Attrs& attrs)
      : form(attrs.Type("out_type")), splits_rows(attrs.op() == "SerializeManySparse") {}

  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(const SparseTensor input, SparseTensor::FromInputs(context, 0));
    if (!splits_rows) return SerializeSparse({&input, 1}, Shape(), form);
    ASSIGN_OR_RETURN(const std::vector<SparseTensor> rows, UnstackSparse(input));
    return SerializeSparse(rows, Shape{input.shape()[0]}, form);
  }

  DataType form;
  bool splits_rows;
};

struct SparseDeserializer {
  explicit SparseDeserializer(const Attrs& attrs) : dtype(attrs.Type("dtype")) {}

  absl::Status operator()(Context& context, const Tensor& serialized) const {
    ASSIGN_OR_RETURN(const SparseTensor result, DeserializeSparse(serialized, dtype));
    result.SetOutputs(context);
    return absl::OkStatus();
  }

  DataType dtype;
};

}  // namespace

void RegisterSparseSerializationOps(OpRegistry& ops) {
  ops.Add<SparseSerializer>("SerializeSparse", kEntryTypes)
      .Add<SparseSerializer>("SerializeManySparse", kEntryTypes)
      .Add<SparseDeserializer>("DeserializeSparse", {{"dtype", kEntryTypes}})
      .Add<SparseDeserializer>("DeserializeManySparse", {{"dtype", kEntryTypes}});
}

}  // namespace tensord
