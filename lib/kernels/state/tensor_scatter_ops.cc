#include "tensord/lib/kernels/state/tensor_scatter_ops.h"

#include <cstdint>
#include <vector>

#include "tensord/lib/kernels/array/gather.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/array/writable_input.h"
#include "tensord/lib/kernels/math/compute_type.h"
#include "tensord/lib/kernels/state/combine.h"
#include "tensord/lib/kernels/state/rows.h"
#include "tensord/lib/kernels/state/scatter_nd.h"

namespace tensord {
namespace {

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

// In place only if nothing else reads `x`. As in stock, row numbers wrap around.
template <Combiner kCombiner>
struct Inplace {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& x, const Tensor& i,
                                    const Tensor& v) const {
    if (i.rank() != 1) return InvalidArgument("i must be a vector, got shape ", i.shape());
    if (x.rank() == 0 || v.rank() == 0 ||
        x.shape().Sub(1, x.rank()) != v.shape().Sub(1, v.rank())) {
      return InvalidArgument("x and v shape doesn't match: ", x.shape(), " vs. ", v.shape());
    }
    if (i.dim(0) != v.dim(0)) {
      return InvalidArgument("i and x shape doesn't match at index 0: ", i.shape(), " vs. ",
                             v.shape());
    }
    if (x.num_elements() == 0) return x;
    const int64_t height = x.dim(0);
    const int64_t width = x.num_elements() / height;
    std::vector<RowOffsets> rows(i.dim(0));
    for (int64_t k = 0; k < i.dim(0); ++k) {
      rows[k] = {(i.data<int32_t>()[k] % height + height) % height * width, k * width};
    }
    ASSIGN_OR_RETURN(Tensor result, WritableInput(context, 0));
    RETURN_IF_ERROR(Combine(context.pool(), kCombiner, result.data(), v, result.mutable_data(),
                            {rows, 0, width}));
    return result;
  }
};

}  // namespace

void RegisterTensorScatterOps(OpRegistry& ops) {
  ops.Add<ScatterNdOp>("ScatterNd", kPlainTypes | Types<std::string>());
  ops.Add<TensorScatter<Combiner::kAssign>>("TensorScatterUpdate");
  ops.Add<TensorScatter<Combiner::kAdd>>("TensorScatterAdd", kPlainTypes);
  ops.Add<TensorScatter<Combiner::kSub>>("TensorScatterSub", kNumberTypes);
  ops.Add<TensorScatter<Combiner::kMin>>("TensorScatterMin", kRealTypes);
  ops.Add<TensorScatter<Combiner::kMax>>("TensorScatterMax", kRealTypes);
  ops.Add<TensorScatter<Combiner::kAdd>>("ScatterNdNonAliasingAdd", kPlainTypes);
  ops.Add<Inplace<Combiner::kAssign>>("InplaceUpdate");
  ops.Add<Inplace<Combiner::kAdd>>("InplaceAdd", kNumberTypes);
  ops.Add<Inplace<Combiner::kSub>>("InplaceSub", kNumberTypes);
}

}  // namespace tensord
