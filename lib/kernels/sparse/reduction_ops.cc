#include "tensord/lib/kernels/sparse/reduction_ops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/lib/kernels/math/compute_type.h"
#include "tensord/lib/kernels/math/reducer.h"
#include "tensord/lib/kernels/math/segments.h"
#include "tensord/lib/kernels/sparse/sparse_tensor.h"

namespace tensord {
namespace {

// Where each run of entries that agree in their first `axes` coordinates starts, and then the end.
std::vector<int64_t> RunBounds(const SparseTensor& sorted, int axes) {
  std::vector<int64_t> bounds;
  for (int64_t entry = 0; entry < sorted.size(); ++entry) {
    if (entry == 0 || CompareIndices(sorted.index(entry - 1), sorted.index(entry), axes) != 0) {
      bounds.push_back(entry);
    }
  }
  bounds.push_back(sorted.size());
  return bounds;
}

absl::StatusOr<AxisSet> ReadReducedAxes(const Tensor& axes, int rank) {
  if (axes.rank() > 1) {
    return InvalidArgument("Expected reduction_axes to be a scalar or a vector; got shape ",
                           axes.shape());
  }
  AxisSet reduced;
  for (const int32_t axis : axes.span<int32_t>()) {
    if (axis < -rank || axis >= rank) {
      return InvalidArgument("Invalid reduction dimension ", axis, ", for input with ", rank,
                             " dimensions");
    }
    reduced.set(axis < 0 ? axis + rank : axis);
  }
  return reduced;
}

// Only entries take part, so the maximum of negative ones is negative. A dense result has zeros
// where there were none.
class SparseReduce {
 public:
  explicit SparseReduce(const Attrs& attrs)
      : reducer_(absl::StrContains(attrs.op(), "Max") ? Reduction::kMax : Reduction::kSum,
                 ElementType(attrs)),
        keeps_dims_(attrs.Bool("keep_dims")) {}

  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(const SparseTensor input, SparseTensor::FromInputs(context, 0));
    RETURN_IF_ERROR(input.CheckDenseSize());
    ASSIGN_OR_RETURN(const AxisSet axes, ReadReducedAxes(context.input(3), input.rank()));
    ASSIGN_OR_RETURN(const SparseTensor projected, Project(input, axes));
    ASSIGN_OR_RETURN(const SparseTensor sorted, projected.Sorted(context));
    ASSIGN_OR_RETURN(const SparseTensor result, FoldRepeats(sorted));
    if (context.num_outputs() > 1) {
      result.SetOutputs(context);
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(Tensor dense, Tensor::Zeros(result.values().dtype(), result.shape()));
    RETURN_IF_ERROR(result.WriteTo(dense));
    context.set_output(0, std::move(dense));
    return absl::OkStatus();
  }

 private:
  // Gives each entry the index of the result that it is part of.
  absl::StatusOr<SparseTensor> Project(const SparseTensor& input, const AxisSet& axes) const {
    Shape shape;
    for (int axis = 0; axis < input.rank(); ++axis) {
      if (keeps_dims_ || !axes[axis]) shape.Append(axes[axis] ? 1 : input.shape()[axis]);
    }
    ASSIGN_OR_RETURN(Tensor indices, Tensor::Zeros(DataType::kInt64, {input.size(), shape.rank()}));
    int64_t* column = indices.mutable_data<int64_t>();
    for (int axis = 0; axis < input.rank(); ++axis) {
      for (int64_t entry = 0; !axes[axis] && entry < input.size(); ++entry) {
        column[entry * shape.rank()] = input.index(entry)[axis];
      }
      if (keeps_dims_ || !axes[axis]) ++column;
    }
    return SparseTensor::Make(indices, input.values(), std::move(shape));
  }

  absl::StatusOr<SparseTensor> FoldRepeats(const SparseTensor& sorted) const {
    const std::vector<int64_t> bounds = RunBounds(sorted, sorted.rank());
    ASSIGN_OR_RETURN(Tensor values, ReduceRuns(sorted.values(), bounds, reducer_));
    const int rank = sorted.rank();
    ASSIGN_OR_RETURN(Tensor indices, Tensor::Allocate(DataType::kInt64, {values.dim(0), rank}));
    for (int64_t run = 0; run < values.dim(0); ++run) {
      std::copy_n(sorted.index(bounds[run]), rank, indices.mutable_data<int64_t>() + run * rank);
    }
    return SparseTensor::Make(indices, std::move(values), sorted.shape());
  }

  Reducer reducer_;
  bool keeps_dims_;
};

// Along the last axis. As in stock, the result follows the sorted order of the entries.
struct SparseSoftmax {
  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(const SparseTensor input, SparseTensor::FromInputs(context, 0));
    RETURN_IF_ERROR(input.CheckDenseSize());
    if (input.rank() < 2) {
      return InvalidArgument("Input should have rank >= 2, but received shape ", input.shape());
    }
    ASSIGN_OR_RETURN(const SparseTensor sorted, input.Sorted(context));
    ASSIGN_OR_RETURN(const Tensor logits,
                     CastTensor(sorted.values(), DataType::kDouble, context.pool()));
    ASSIGN_OR_RETURN(Tensor result, context.Allocate(DataType::kDouble, logits.shape()));
    const auto* const in = logits.data<double>();
    auto* const out = result.mutable_data<double>();
    const std::vector<int64_t> bounds = RunBounds(sorted, sorted.rank() - 1);
    for (size_t run = 0; run + 1 < bounds.size(); ++run) {
      const int64_t begin = bounds[run];
      const int64_t end = bounds[run + 1];
      const double max = *std::max_element(in + begin, in + end);
      double sum = 0;
      for (int64_t i = begin; i < end; ++i) sum += out[i] = std::exp(in[i] - max);
      for (int64_t i = begin; i < end; ++i) out[i] /= sum;
    }
    return CastTensor(result, input.values().dtype(), context.pool());
  }
};

}  // namespace

void RegisterSparseReductionOps(OpRegistry& ops) {
  ops.Add<SparseReduce>("SparseReduceSum", kNumberTypes)
      .Add<SparseReduce>("SparseReduceSumSparse", kNumberTypes)
      .Add<SparseReduce>("SparseReduceMax", kRealTypes)
      .Add<SparseReduce>("SparseReduceMaxSparse", kRealTypes)
      .Add<SparseSoftmax>("SparseSoftmax", kFloatTypes);
}

}  // namespace tensord
