#include "tensord/lib/kernels/array/gather_ops.h"

#include <cstdint>
#include <string>

#include "tensord/lib/kernels/array/borrow.h"
#include "tensord/lib/kernels/array/gather.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/array/scatter_nd.h"
#include "tensord/lib/kernels/array/writable_input.h"
#include "tensord/lib/kernels/state/combine.h"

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

struct ScatterNdOp {
  explicit ScatterNdOp(const Attrs& attrs) : bad_indices(BadIndicesPolicy(attrs)) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& indices, const Tensor& updates,
                                    const Tensor& dims) const {
    RETURN_IF_ERROR(CheckVector(dims, "shape"));
    ASSIGN_OR_RETURN(const Shape shape, ReadDims(dims, "shape"));
    ASSIGN_OR_RETURN(Tensor result, Tensor::Zeros(updates.dtype(), shape));
    RETURN_IF_ERROR(
        ScatterNd(context.pool(), Combiner::kAdd, indices, updates, bad_indices, result));
    return result;
  }

  BadIndices bad_indices;
};

template <Combiner kCombiner>
struct TensorScatter {
  explicit TensorScatter(const Attrs& attrs) : bad_indices(BadIndicesPolicy(attrs)) {}

  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(Tensor result, WritableInput(context, 0));
    RETURN_IF_ERROR(ScatterNd(context.pool(), kCombiner, context.input(1), context.input(2),
                              bad_indices, result));
    return result;
  }

  BadIndices bad_indices;
};

}  // namespace

void RegisterGatherOps(OpRegistry& ops) {
  ops.Add<GatherV2>("Gather").Add<GatherV2>("GatherV2").Add<GatherNdOp>("GatherNd");
  ops.Add<ScatterNdOp>("ScatterNd", kPlainTypes);
  ops.Add<TensorScatter<Combiner::kAssign>>("TensorScatterUpdate");
  ops.Add<TensorScatter<Combiner::kAdd>>("TensorScatterAdd", kPlainTypes);
  ops.Add<TensorScatter<Combiner::kSub>>("TensorScatterSub", kPlainTypes);
  ops.Add<TensorScatter<Combiner::kMin>>("TensorScatterMin", kRealTypes);
  ops.Add<TensorScatter<Combiner::kMax>>("TensorScatterMax", kRealTypes);
}

}  // namespace tensord
