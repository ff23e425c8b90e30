#include "tensord/lib/kernels/array/concat_ops.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_join.h"
#include "tensord/lib/kernels/array/concat.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/array/layout.h"

namespace tensord {
namespace {

// Concat has its axis before the values, and ConcatV2 after them.
struct Concat {
  explicit Concat(const Attrs& attrs) : axis_is_first(attrs.op() == "Concat") {}

  absl::StatusOr<Tensor> operator()(Context& context) const {
    const int count = context.num_inputs() - 1;
    const absl::Span<const Tensor> parts = context.inputs().subspan(axis_is_first ? 1 : 0, count);
    const Tensor& axis_input = context.input(axis_is_first ? 0 : count);
    ASSIGN_OR_RETURN(const int axis, ReadAxis(axis_input, parts[0].rank()));
    return Concatenate(context, parts, axis);
  }

  bool axis_is_first;
};

// Where each part starts in the result of a Concat.
struct ConcatOffset {
  absl::Status operator()(Context& context, const Tensor& axis_input, const Tensor& first) const {
    if (first.rank() != 1) {
      return InvalidArgument("Each shape should be a vector, got ", first.shape());
    }
    ASSIGN_OR_RETURN(const Shape expected, ReadDims(first, "Each shape"));
    ASSIGN_OR_RETURN(const int64_t given, ReadScalar(axis_input, "concat_dim"));
    const int64_t from_start = given < 0 ? given + expected.rank() : given;
    if (!InRange(from_start, expected.rank())) {
      return InvalidArgument("Concat dim is out of range: ", given, " vs. ", expected.rank());
    }
    const auto axis = static_cast<int>(from_start);
    Shape offset = expected;
    for (int i = 0; i < offset.rank(); ++i) offset[i] = 0;
    for (int part = 0; part < context.num_outputs(); ++part) {
      ASSIGN_OR_RETURN(Tensor output, MakeIntegers(first.dtype(), first.shape(), offset.dims()));
      context.set_output(part, std::move(output));
      const Tensor& input = context.input(part + 1);
      if (input.shape() != first.shape()) {
        return InvalidArgument("Input ", part, " should contain ", expected.rank(),
                               " elements, but has shape ", input.shape());
      }
      ASSIGN_OR_RETURN(const Shape dims, ReadDims(input, "Each shape"));
      Shape others = dims;
      others[axis] = expected[axis];
      if (others != expected) {
        return InvalidArgument("All dimensions except ", axis, " must match. Input ", part,
                               " has shape [", absl::StrJoin(dims.dims(), " "),
                               "] and doesn't match input 0 with shape [",
                               absl::StrJoin(expected.dims(), " "), "].");
      }
      if (__builtin_add_overflow(offset[axis], dims[axis], &offset[axis])) {
        return InvalidArgument("The concatenated dimension is too large");
      }
    }
    return absl::OkStatus();
  }
};

struct Pack {
  explicit Pack(const Attrs& attrs) : given_axis(attrs.Int("axis")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& first) const {
    ASSIGN_OR_RETURN(const int axis, ResolveAxis(given_axis, first.rank() + 1));
    return Stack(context, context.inputs(), axis);
  }

  int64_t given_axis;
};

// `layout_of` is asked for each output in turn. They follow one another along `axis`.
absl::Status CutIntoOutputs(Context& context, const Tensor& input, int axis,
                            absl::FunctionRef<Layout(int)> layout_of) {
  // Parts that lie in one piece can be views. The others are copied in one pass over the input.
  const bool are_interleaved = context.num_outputs() > 1 && input.shape().Product(0, axis) > 1;
  std::vector<Tensor> parts(context.num_outputs());
  for (int i = 0; i < context.num_outputs(); ++i) {
    const Layout layout = layout_of(i);
    ASSIGN_OR_RETURN(parts[i], are_interleaved ? context.Allocate(input.dtype(), layout.shape())
                                               : Extract(context, input, layout));
  }
  if (are_interleaved) Separate(context.pool(), input, axis, absl::MakeSpan(parts));
  for (int i = 0; i < context.num_outputs(); ++i) context.set_output(i, std::move(parts[i]));
  return absl::OkStatus();
}

struct Unpack {
  explicit Unpack(const Attrs& attrs) : given_axis(attrs.Int("axis")) {}

  absl::Status operator()(Context& context, const Tensor& input) const {
    ASSIGN_OR_RETURN(const int axis, ResolveAxis(given_axis, input.rank()));
    if (input.dim(axis) != context.num_outputs()) {
      return InvalidArgument("Input shape axis ", axis, " must equal ", context.num_outputs(),
                             ", got shape ", input.shape());
    }
    return CutIntoOutputs(context, input, axis,
                          [&](int i) { return Layout(input.shape()).Pick(axis, i); });
  }

  int64_t given_axis;
};

// The sizes of the outputs add up to that of the axis.
absl::Status SplitIntoOutputs(Context& context, const Tensor& input, int axis,
                              absl::FunctionRef<int64_t(int)> size_of) {
  int64_t end = 0;
  return CutIntoOutputs(context, input, axis, [&](int i) {
    const int64_t size = size_of(i);
    end += size;
    return Layout(input.shape()).Slice(axis, end - size, size);
  });
}

struct Split {
  absl::Status operator()(Context& context, const Tensor& axis_input, const Tensor& input) const {
    RETURN_IF_ERROR(CheckScalar(axis_input, "split_dim"));
    ASSIGN_OR_RETURN(const int axis, ReadAxis(axis_input, input.rank()));
    const int count = context.num_outputs();
    if (input.dim(axis) % count != 0) {
      return InvalidArgument(
          "Number of ways to split should evenly divide the split dimension, got ", count,
          " for axis ", axis, " of shape ", input.shape());
    }
    return SplitIntoOutputs(context, input, axis, [&](int) { return input.dim(axis) / count; });
  }
};

// One size may be -1, for all that the others leave.
struct SplitV {
  absl::Status operator()(Context& context, const Tensor& input, const Tensor& size_splits,
                          const Tensor& axis_input) const {
    ASSIGN_OR_RETURN(const int axis, ReadAxis(axis_input, input.rank()));
    if (size_splits.shape() != Shape{context.num_outputs()}) {
      return InvalidArgument("size_splits must be a vector of ", context.num_outputs(),
                             " sizes, but has shape ", size_splits.shape());
    }
    const Integers sizes(size_splits);
    int64_t left = input.dim(axis);
    bool has_rest = false;
    for (int64_t i = 0; i < sizes.size() && left >= 0; ++i) {
      if (sizes[i] < -1) {
        return InvalidArgument("Split size at index ", i, " must be >= 0, or -1. Got: ", sizes[i]);
      }
      if (sizes[i] == -1 && std::exchange(has_rest, true)) {
        return InvalidArgument("There can only be one -1 among the split sizes");
      }
      left -= std::max<int64_t>(sizes[i], 0);
    }
    if (left < 0 || (left > 0 && !has_rest)) {
      return InvalidArgument("Determined shape must either match input shape ", input.shape(),
                             " along axis ", axis, ", or leave the rest to a split size of -1");
    }
    return SplitIntoOutputs(context, input, axis,
                            [&](int i) { return sizes[i] == -1 ? left : sizes[i]; });
  }
};

}  // namespace

void RegisterConcatOps(OpRegistry& ops) {
  ops.Add<Concat>("Concat").Add<Concat>("ConcatV2").Add<ConcatOffset>("ConcatOffset");
  ops.Add<Pack>("Pack").Add<Unpack>("Unpack").Add<Split>("Split").Add<SplitV>("SplitV");
}

}  // namespace tensord
