#include "tensord/lib/kernels/array/gather_ops.h"

#include <cstdint>
#include <string>

#include "absl/strings/match.h"
#include "tensord/lib/kernels/array/borrow.h"
#include "tensord/lib/kernels/array/combine.h"
#include "tensord/lib/kernels/array/gather.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/array/scatter_nd.h"
#include "tensord/lib/kernels/array/writable_input.h"

namespace tensord {
namespace {

BadIndices BadIndicesPolicy(const Attrs& attrs) {
  const std::string policy = attrs.String("bad_indices_policy");
  if (policy == "IGNORE") return BadIndices::kIgnore;
  if (!policy.empty() && policy != "DEFAULT" && policy != "ERROR") {
    attrs.Reject(InvalidArgument("Unknown bad_indices_policy: ", policy));
  }
  return BadIndices::kFail;
}

// Gather has neither the axis nor `batch_dims`.
struct GatherV2 {
  static constexpr bool kKeepsRefs = true;

  explicit GatherV2(const Attrs& attrs)
      : batch_dims(attrs.Has("batch_dims") ? attrs.Int("batch_dims") : 0) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& params) const {
    ASSIGN_OR_RETURN(const Tensor indices, Dereference(context.input(1)));
    int64_t axis = 0;
    if (context.num_inputs() > 2) {
      ASSIGN_OR_RETURN(const Tensor axis_input, Dereference(context.input(2)));
      ASSIGN_OR_RETURN(axis, ReadScalar(axis_input, "axis"));
    }
    return Borrow(params, [&](const Tensor& table) {
      return Gather(context, table, indices, axis, batch_dims);
    });
  }

  int64_t batch_dims;
};

struct GatherNdOp {
  static constexpr bool kKeepsRefs = true;

  explicit GatherNdOp(const Attrs& attrs) : bad_indices(BadIndicesPolicy(attrs)) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& params) const {
    ASSIGN_OR_RETURN(const Tensor indices, Dereference(context.input(1)));
    return Borrow(params, [&](const Tensor& table) {
      return GatherNd(context, table, indices, bad_indices);
    });
  }

  BadIndices bad_indices;
};

// Null for the op that overwrites.
Combiner CombinerOfOp(const Attrs& attrs) {
  const std::string& op = attrs.op();
  if (absl::EndsWith(op, "Update")) return nullptr;
  Combination combination = Combination::kAdd;
  if (absl::EndsWith(op, "Sub")) combination = Combination::kSubtract;
  if (absl::EndsWith(op, "Min")) combination = Combination::kMinimum;
  if (absl::EndsWith(op, "Max")) combination = Combination::kMaximum;
  const absl::StatusOr<Combiner> combiner = FindCombiner(combination, attrs.Type("T"));
  attrs.Reject(combiner.status());
  return combiner.value_or(nullptr);
}

struct ScatterNdOp {
  explicit ScatterNdOp(const Attrs& attrs)
      : add(CombinerOfOp(attrs)), bad_indices(BadIndicesPolicy(attrs)) {}

  absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& indices,
                                    const Tensor& updates, const Tensor& dims) const {
    RETURN_IF_ERROR(CheckVector(dims, "shape"));
    ASSIGN_OR_RETURN(const Shape shape, ReadDims(dims, "shape"));
    ASSIGN_OR_RETURN(Tensor result, Tensor::Zeros(updates.dtype(), shape));
    RETURN_IF_ERROR(ScatterNd(indices, updates, add, bad_indices, result));
    return result;
  }

  Combiner add;
  BadIndices bad_indices;
};

struct TensorScatter {
  explicit TensorScatter(const Attrs& attrs)
      : combine(CombinerOfOp(attrs)), bad_indices(BadIndicesPolicy(attrs)) {}

  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(Tensor result, WritableInput(context, 0));
    RETURN_IF_ERROR(ScatterNd(context.input(1), context.input(2), combine, bad_indices, result));
    return result;
  }

  Combiner combine;
  BadIndices bad_indices;
};

}  // namespace

void RegisterGatherOps(OpRegistry& ops) {
  ops.Add<GatherV2>("Gather").Add<GatherV2>("GatherV2").Add<GatherNdOp>("GatherNd");
  ops.Add<ScatterNdOp>("ScatterNd", kPlainTypes).Add<TensorScatter>("TensorScatterUpdate");
  for (const char* op :
       {"TensorScatterAdd", "TensorScatterSub", "TensorScatterMin", "TensorScatterMax"}) {
    ops.Add<TensorScatter>(op, kPlainTypes);
  }
}

}  // namespace tensord
