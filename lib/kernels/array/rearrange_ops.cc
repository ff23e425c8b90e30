#include "tensord/lib/kernels/array/rearrange_ops.h"

#include <algorithm>
#include <bitset>
#include <cstdint>
#include <utility>

#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/array/layout.h"
#include "tensord/lib/kernels/math/broadcast.h"
#include "tensord/lib/kernels/math/compute_type.h"
#include "tensord/lib/kernels/math/formulas.h"

namespace tensord {
namespace {

using AxisSet = std::bitset<Shape::kMaxRank>;

// Counts negative axes from the end, and adds each to `named`.
absl::StatusOr<Shape> ReadAxes(const Tensor& input, int rank, const char* what, AxisSet& named) {
  RETURN_IF_ERROR(CheckVector(input, what));
  ASSIGN_OR_RETURN(Shape axes, ReadDims(input, what));
  for (int i = 0; i < axes.rank(); ++i) {
    if (axes[i] < -rank || axes[i] >= rank) {
      return InvalidArgument(what, "[", i, "] = ", axes[i], " is out of valid range [", -rank, ", ",
                             rank, ")");
    }
    if (axes[i] < 0) axes[i] += rank;
    named[axes[i]] = true;
  }
  return axes;
}

struct Transpose {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input,
                                    const Tensor& perm) const {
    AxisSet named;
    ASSIGN_OR_RETURN(const Shape order, ReadAxes(perm, input.rank(), "perm", named));
    if (order.rank() != input.rank()) {
      return InvalidArgument("transpose expects a vector of size ", input.rank(),
                             ", but perm has size ", order.rank());
    }
    for (int axis = 0; axis < input.rank(); ++axis) {
      if (!named[axis]) return InvalidArgument(axis, " is missing from perm ", order);
    }
    return Extract(context, input, Layout(input.shape()).Permute(order.dims()));
  }
};

struct ComplexConjugateTranspose {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input,
                                    const Tensor& perm) const {
    ASSIGN_OR_RETURN(const Tensor moved, Transpose()(context, input, perm));
    ASSIGN_OR_RETURN(Tensor result,
                     moved.IsSoleOwner() ? moved : context.Allocate(moved.dtype(), moved.shape()));
    MapWidened(conjugate, {&moved}, result, context.pool());
    return result;
  }

  Mapping conjugate = FindMapping("Conj", DataType::kComplex128);
};

struct InvertPermutation {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    RETURN_IF_ERROR(CheckVector(input, "The permutation"));
    ASSIGN_OR_RETURN(Tensor scratch, context.Allocate(DataType::kInt64, input.shape()));
    const absl::Span<int64_t> inverse = scratch.mutable_span<int64_t>();
    std::fill(inverse.begin(), inverse.end(), -1);
    const Integers order(input);
    for (int64_t i = 0; i < order.size(); ++i) {
      if (!InRange(order[i], order.size())) {
        return InvalidArgument(order[i], " is not between 0 and ", order.size());
      }
      if (std::exchange(inverse[order[i]], i) >= 0) {
        return InvalidArgument(order[i], " is duplicated in the input.");
      }
    }
    return MakeIntegers(input.dtype(), input.shape(), inverse);
  }
};

void ReverseAxis(int axis, Layout& layout) {
  const int64_t dim = layout.shape()[axis];
  layout.Slice(axis, dim - 1, dim, -1);
}

struct Reverse {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input,
                                    const Tensor& flags) const {
    if (input.rank() == 0) return input;
    if (flags.shape() != Shape{input.rank()}) {
      return InvalidArgument("dims must have a flag for each axis of ", input.shape(),
                             ", but has shape ", flags.shape());
    }
    Layout layout(input.shape());
    for (int axis = 0; axis < input.rank(); ++axis) {
      if (flags.data<bool>()[axis]) ReverseAxis(axis, layout);
    }
    return Extract(context, input, layout);
  }
};

struct ReverseV2 {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input,
                                    const Tensor& axis_input) const {
    if (input.rank() == 0 || input.num_elements() == 0) return input;
    AxisSet left;
    ASSIGN_OR_RETURN(const Shape axes, ReadAxes(axis_input, input.rank(), "axis", left));
    Layout layout(input.shape());
    for (const int64_t axis : axes.dims()) {
      if (!left[axis]) return InvalidArgument("axis ", axis, " specified more than once");
      left[axis] = false;
      ReverseAxis(static_cast<int>(axis), layout);
    }
    return Extract(context, input, layout);
  }
};

struct ReverseSequence {
  explicit ReverseSequence(const Attrs& attrs)
      : given_time(attrs.Int("seq_dim")), given_batch(attrs.Int("batch_dim")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input,
                                    const Tensor& seq_lengths) const {
    if (!InRange(given_time, input.rank()) || !InRange(given_batch, input.rank()) ||
        given_time == given_batch) {
      return InvalidArgument("seq_dim ", given_time, " and batch_dim ", given_batch,
                             " must be two axes of ", input.shape());
    }
    const int time = static_cast<int>(given_time);
    const int batch = static_cast<int>(given_batch);
    if (seq_lengths.shape() != Shape{input.dim(batch)}) {
      return InvalidArgument("seq_lengths must have shape [", input.dim(batch), "], got ",
                             seq_lengths.shape());
    }
    ASSIGN_OR_RETURN(Tensor result, input.Clone());
    const Integers lengths(seq_lengths);
    for (int64_t i = 0; i < lengths.size(); ++i) {
      if (lengths[i] < 0 || lengths[i] > input.dim(time)) {
        return InvalidArgument("seq_lengths[", i, "] = ", lengths[i], " is not in [0, ",
                               input.dim(time), "]");
      }
      Layout sequence(input.shape());
      sequence.Slice(batch, i, 1).Slice(time, 0, lengths[i]);
      Layout reversed = sequence;
      ReverseAxis(time, reversed);
      CopyStrided(context.pool(), input, reversed, result, sequence);
    }
    return result;
  }

  int64_t given_time;
  int64_t given_batch;
};

struct Roll {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input, const Tensor& shift,
                                    const Tensor& axes) const {
    if (input.rank() == 0) return InvalidArgument("input must be 1-D or higher");
    if (shift.rank() > 1 || shift.shape() != axes.shape()) {
      return InvalidArgument(shift.rank() > 1  ? "shift must be a scalar or a 1-D vector"
                             : axes.rank() > 1 ? "axis must be a scalar or a 1-D vector"
                                               : "shift and axis must have the same size",
                             ", got shapes ", shift.shape(), " and ", axes.shape());
    }
    Shape totals = input.shape();
    for (int axis = 0; axis < input.rank(); ++axis) totals[axis] = 0;
    for (int64_t i = 0; i < axes.num_elements(); ++i) {
      ASSIGN_OR_RETURN(const int axis, ResolveAxis(Integers(axes)[i], input.rank()));
      if (input.num_elements() == 0) continue;
      const int64_t dim = input.dim(axis);
      totals[axis] = (totals[axis] + Integers(shift)[i] % dim + dim) % dim;
    }
    Tensor result = input;
    for (int axis = 0; axis < input.rank(); ++axis) {
      if (totals[axis] == 0) continue;
      ASSIGN_OR_RETURN(Tensor rolled, context.Allocate(input.dtype(), input.shape()));
      const auto move = [&](int64_t from, int64_t to, int64_t count) {
        CopyStrided(context.pool(), result, Layout(input.shape()).Slice(axis, from, count), rolled,
                    Layout(input.shape()).Slice(axis, to, count));
      };
      const int64_t kept = input.dim(axis) - totals[axis];
      move(0, totals[axis], kept);
      move(kept, 0, totals[axis]);
      result = std::move(rolled);
    }
    return result;
  }
};

struct Tile {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input,
                                    const Tensor& multiples) const {
    if (multiples.shape() != Shape{input.rank()}) {
      return InvalidArgument("Expected multiples to be a vector of length ", input.rank(),
                             ", but got shape ", multiples.shape());
    }
    Shape shape = input.shape();
    Layout layout(shape);
    for (int axis = 0; axis < input.rank(); ++axis) {
      const int64_t times = Integers(multiples)[axis];
      if (times < 0 || __builtin_mul_overflow(shape[axis], times, &shape[axis])) {
        return InvalidArgument("multiples[", axis, "] = ", times, " is negative or too large");
      }
      layout.Repeat(2 * axis, times);
    }
    return Extract(context, input, layout, shape);
  }
};

struct BroadcastTo {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input,
                                    const Tensor& dims) const {
    ASSIGN_OR_RETURN(const Shape shape, ReadDims(dims, "shape"));
    ASSIGN_OR_RETURN(const Layout layout, BroadcastLayout(input.shape(), shape));
    return Extract(context, input, layout);
  }
};

}  // namespace

void RegisterRearrangeOps(OpRegistry& ops) {
  ops.Add<Transpose>("Transpose").Add<Transpose>("_MklTranspose");
  for (const char* op : {"ConjugateTranspose", "_MklConjugateTranspose"}) {
    ops.Add<ComplexConjugateTranspose>(op, kComplexTypes).Add<Transpose>(op);
  }
  ops.Add<InvertPermutation>("InvertPermutation").Add<Roll>("Roll");
  ops.Add<Reverse>("Reverse").Add<ReverseV2>("ReverseV2").Add<ReverseSequence>("ReverseSequence");
  ops.Add<Tile>("Tile").Add<BroadcastTo>("BroadcastTo");
}

}  // namespace tensord
