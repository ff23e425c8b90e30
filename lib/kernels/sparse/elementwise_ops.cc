#include "tensord/lib/kernels/sparse/elementwise_ops.h"

#include <algorithm>
#include <complex>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "tensord/lib/kernels/array/gather.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/array/row_copier.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/lib/kernels/math/compute_type.h"
#include "tensord/lib/kernels/math/row_caster.h"
#include "tensord/lib/kernels/sparse/sparse_tensor.h"
#include "tensord/lib/kernels/state/combine.h"
#include "tensord/lib/kernels/state/rows.h"
#include "tensord/lib/kernels/state/scatter_nd.h"

namespace tensord {
namespace {

Combiner CombinerNamedBy(std::string_view op) {
  if (absl::EndsWith(op, "Mul")) return Combiner::kMul;
  if (absl::EndsWith(op, "Div")) return Combiner::kDiv;
  if (absl::EndsWith(op, "Maximum")) return Combiner::kMax;
  return absl::EndsWith(op, "Minimum") ? Combiner::kMin : Combiner::kAdd;
}

absl::StatusOr<Tensor> CombineVectors(Context& context, Combiner combiner, const Tensor& a,
                                      const Tensor& b) {
  ASSIGN_OR_RETURN(Tensor result, context.Allocate(a.dtype(), a.shape()));
  const absl::Status status = Combine(context.pool(), combiner, a.data(), b, result.mutable_data(),
                                      AllElements(a.num_elements()));
  if (!status.ok()) return InvalidArgument("Integer division by zero");  // Nothing else can fail.
  return result;
}

// Merges two sorted lists of indices: calls `visit(i, j)` for each index of either, with its number
// in each list, or kAbsent.
constexpr int64_t kAbsent = -1;
template <typename Visitor>
void MergeIndices(const Tensor& a, const Tensor& b, Visitor visit) {
  const auto rank = static_cast<int>(a.dim(1));
  for (int64_t i = 0, j = 0; i < a.dim(0) || j < b.dim(0);) {
    int order = i == a.dim(0) ? 1 : -1;
    if (i < a.dim(0) && j < b.dim(0)) {
      order = CompareIndices(a.data<int64_t>() + i * rank, b.data<int64_t>() + j * rank, rank);
    }
    visit(order <= 0 ? i : kAbsent, order >= 0 ? j : kAbsent);
    i += order <= 0 ? 1 : 0;
    j += order >= 0 ? 1 : 0;
  }
}

struct SparseUnion {
  SparseTensor tensor;
  std::vector<bool> is_in_both;
};

// Has an entry wherever either operand has one. The other's value then counts as zero.
absl::StatusOr<SparseUnion> Unite(Context& context, Combiner combiner, const SparseTensor& a,
                                  const SparseTensor& b) {
  if (a.shape() != b.shape()) {
    return InvalidArgument(a.rank() != b.rank() ? "Operands do not have the same ranks"
                                                : "Operands' shapes do not match",
                           ": got ", a.shape(), " and ", b.shape());
  }
  if (a.rank() == 0) return InvalidArgument("The operands must have at least one dimension");
  const DataType dtype = a.values().dtype();
  const int64_t most = a.size() + b.size();
  ASSIGN_OR_RETURN(Tensor indices, context.Allocate(DataType::kInt64, {most, a.rank()}));
  ASSIGN_OR_RETURN(Tensor of_a, Tensor::Zeros(dtype, {most}));
  ASSIGN_OR_RETURN(Tensor of_b, Tensor::Zeros(dtype, {most}));
  const RowCopier copy(dtype, 1);
  std::vector<bool> is_in_both;
  int64_t size = 0;
  MergeIndices(a.indices(), b.indices(), [&](int64_t i, int64_t j) {
    std::copy_n(i != kAbsent ? a.index(i) : b.index(j), a.rank(),
                indices.mutable_data<int64_t>() + size * a.rank());
    if (i != kAbsent) copy(a.values().data(), i, of_a.mutable_data(), size);
    if (j != kAbsent) copy(b.values().data(), j, of_b.mutable_data(), size);
    is_in_both.push_back(i != kAbsent && j != kAbsent);
    ++size;
  });
  ASSIGN_OR_RETURN(Tensor values,
                   CombineVectors(context, combiner, of_a.Rows(0, size), of_b.Rows(0, size)));
  ASSIGN_OR_RETURN(SparseTensor tensor,
                   SparseTensor::Make(indices.Rows(0, size), std::move(values), a.shape()));
  return SparseUnion{std::move(tensor), std::move(is_in_both)};
}

// Drops each sum of two entries whose magnitude does not reach a threshold.
struct SparseAdd {
  absl::Status operator()(Context& context) const {
    ThreadPool& pool = context.pool();
    ASSIGN_OR_RETURN(const SparseTensor a, SparseTensor::FromInputs(context, 0));
    ASSIGN_OR_RETURN(const SparseTensor b, SparseTensor::FromInputs(context, 3));
    RETURN_IF_ERROR(CheckScalar(context.input(6), "The magnitude threshold"));
    ASSIGN_OR_RETURN(const Tensor threshold, CastTensor(context.input(6), DataType::kDouble, pool));
    ASSIGN_OR_RETURN(SparseUnion sum, Unite(context, Combiner::kAdd, a, b));
    std::vector<bool> is_kept;
    int64_t num_kept = 0;
    ForEachCastPiece<Complex128>(sum.tensor.values(), [&](absl::Span<const Complex128> values) {
      for (const Complex128 value : values) {
        const double magnitude = value.imag() == 0 ? std::abs(value.real()) : std::abs(value);
        const bool keeps =
            !sum.is_in_both[is_kept.size()] || magnitude >= threshold.scalar<double>();
        is_kept.push_back(keeps);
        num_kept += keeps ? 1 : 0;
      }
    });
    if (num_kept < sum.tensor.size()) {
      ASSIGN_OR_RETURN(Tensor entries, context.Allocate(DataType::kInt64, {num_kept}));
      auto* next = entries.mutable_data<int64_t>();
      for (int64_t entry = 0; entry < sum.tensor.size(); ++entry) {
        if (is_kept[entry]) *next++ = entry;
      }
      ASSIGN_OR_RETURN(sum.tensor, sum.tensor.Pick(context, entries));
    }
    sum.tensor.SetOutputs(context);
    return absl::OkStatus();
  }
};

struct SparseAddGrad {
  absl::Status operator()(Context& context, const Tensor& gradient, const Tensor& a_indices,
                          const Tensor& b_indices, const Tensor& sum_indices) const {
    if (sum_indices.rank() != 2 || sum_indices.dim(1) == 0 ||
        gradient.shape() != Shape{sum_indices.dim(0)}) {
      return InvalidArgument("Want a matrix of sum_indices and a gradient for each row, got ",
                             sum_indices.shape(), " and ", gradient.shape());
    }
    const RowCopier copy(gradient.dtype(), 1);
    int output = 0;
    for (const Tensor* indices : {&a_indices, &b_indices}) {
      if (indices->rank() != 2 || indices->dim(1) != sum_indices.dim(1)) {
        return InvalidArgument("The operands should have the same ndims as the sum, got indices ",
                               indices->shape(), " and ", sum_indices.shape());
      }
      ASSIGN_OR_RETURN(Tensor share, Tensor::Zeros(gradient.dtype(), {indices->dim(0)}));
      MergeIndices(*indices, sum_indices, [&](int64_t i, int64_t j) {
        if (i != kAbsent && j != kAbsent) copy(gradient.data(), j, share.mutable_data(), i);
      });
      context.set_output(output++, std::move(share));
    }
    return absl::OkStatus();
  }
};

struct SparseSparseExtremum {
  explicit SparseSparseExtremum(const Attrs& attrs) : combiner(CombinerNamedBy(attrs.op())) {}

  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(const SparseTensor a, SparseTensor::FromInputs(context, 0));
    ASSIGN_OR_RETURN(const SparseTensor b, SparseTensor::FromInputs(context, 3));
    RETURN_IF_ERROR(a.CheckBounds());
    RETURN_IF_ERROR(b.CheckBounds());
    ASSIGN_OR_RETURN(const SparseUnion result, Unite(context, combiner, a, b));
    context.set_output(0, result.tensor.indices());
    context.set_output(1, result.tensor.values());
    return absl::OkStatus();
  }

  Combiner combiner;
};

// Combines each entry with the element that broadcasts to its index.
struct SparseDenseCwise {
  explicit SparseDenseCwise(const Attrs& attrs) : combiner(CombinerNamedBy(attrs.op())) {}

  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(const SparseTensor sparse, SparseTensor::FromInputs(context, 0));
    const Tensor& dense = context.input(3);
    const int skipped = sparse.rank() - dense.rank();
    bool broadcasts = skipped >= 0;
    for (int axis = 0; broadcasts && axis < dense.rank(); ++axis) {
      broadcasts = dense.dim(axis) == 1 || dense.dim(axis) == sparse.shape()[skipped + axis];
    }
    if (!broadcasts) {
      return InvalidArgument("The op broadcasts dense to sparse only; got incompatible shapes ",
                             sparse.shape(), " vs. ", dense.shape());
    }
    RETURN_IF_ERROR(sparse.CheckBounds());
    ASSIGN_OR_RETURN(Tensor positions, Tensor::Zeros(DataType::kInt64, {sparse.size()}));
    auto* const position = positions.mutable_data<int64_t>();
    for (int axis = 0; axis < dense.rank(); ++axis) {
      const int64_t dim = dense.dim(axis);
      for (int64_t entry = 0; dim != 1 && entry < sparse.size(); ++entry) {
        position[entry] = position[entry] * dim + sparse.index(entry)[skipped + axis];
      }
    }
    ASSIGN_OR_RETURN(const Tensor operand,
                     Gather(context, dense.Reshaped({dense.num_elements()}), positions, 0, 0));
    return CombineVectors(context, combiner, sparse.values(), operand);
  }

  Combiner combiner;
};

struct SparseTensorDenseAdd {
  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(const SparseTensor a, SparseTensor::FromInputs(context, 0));
    Tensor sum = context.TakeInput(3);
    if (a.shape() != sum.shape()) {
      return InvalidArgument("The operands must have one shape, as none is broadcast; got ",
                             a.shape(), " and ", sum.shape());
    }
    RETURN_IF_ERROR(WithPrefix("Sparse tensor has an invalid index: ", a.CheckBounds()));
    if (!sum.IsSoleOwner()) {
      ASSIGN_OR_RETURN(sum, sum.Clone());
    }
    RETURN_IF_ERROR(
        ScatterNd(context.pool(), Combiner::kAdd, a.indices(), a.values(), BadIndices::kFail, sum));
    return sum;
  }
};

}  // namespace

void RegisterSparseElementwiseOps(OpRegistry& ops) {
  ops.Add<SparseAdd>("SparseAdd", kNumberTypes)
      .Add<SparseAddGrad>("SparseAddGrad", kNumberTypes)
      .Add<SparseSparseExtremum>("SparseSparseMaximum", kRealTypes)
      .Add<SparseSparseExtremum>("SparseSparseMinimum", kRealTypes)
      .Add<SparseDenseCwise>("SparseDenseCwiseAdd", kNumberTypes)
      .Add<SparseDenseCwise>("SparseDenseCwiseMul", kNumberTypes)
      .Add<SparseDenseCwise>("SparseDenseCwiseDiv", kNumberTypes)
      .Add<SparseTensorDenseAdd>("SparseTensorDenseAdd", kNumberTypes);
}

}  // namespace tensord
