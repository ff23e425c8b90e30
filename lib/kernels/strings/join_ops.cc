#include "tensord/lib/kernels/strings/join_ops.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/array/layout.h"
#include "tensord/lib/kernels/strings/string_tensors.h"

namespace tensord {
namespace {

double RepeatedBytes(std::string_view text, int64_t times) {
  return static_cast<double>(text.size()) * static_cast<double>(times);
}

// A scalar input is joined to every element of the others.
struct StringJoin {
  explicit StringJoin(const Attrs& attrs) : separator(attrs.String("separator")) {}

  absl::StatusOr<Tensor> operator()(Context& context) const {
    Shape shape;
    for (const Tensor& input : context.inputs()) {
      if (shape.rank() == 0) shape = input.shape();
      if (input.rank() > 0 && input.shape() != shape) {
        return InvalidArgument("Input shapes do not match: ", shape, " vs. ", input.shape());
      }
    }
    const int64_t count = shape.num_elements();
    double bytes = RepeatedBytes(separator, count) * (context.num_inputs() - 1);
    for (const Tensor& input : context.inputs()) {
      bytes +=
          input.rank() > 0 ? TextBytes(input) : RepeatedBytes(input.scalar<std::string>(), count);
    }
    RETURN_IF_ERROR(CheckTextFits(bytes));

    ASSIGN_OR_RETURN(Tensor result, context.Allocate(DataType::kString, shape));
    for (int64_t i = 0; i < count; ++i) {
      std::string_view before;
      for (const Tensor& input : context.inputs()) {
        absl::StrAppend(&result.mutable_data<std::string>()[i], before,
                        input.data<std::string>()[input.rank() > 0 ? i : 0]);
        before = separator;
      }
    }
    return result;
  }

  std::string separator;
};

// The axis that is listed first is joined first, so it varies fastest in the result.
struct ReduceJoin {
  explicit ReduceJoin(const Attrs& attrs)
      : separator(attrs.String("separator")), keep_dims(attrs.Bool("keep_dims")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input,
                                    const Tensor& axes) const {
    const int rank = input.rank();
    std::vector<int64_t> order;  // Of the axes, from the one that varies fastest.
    std::vector<bool> is_joined(rank);
    for (const int32_t given : axes.span<int32_t>()) {
      if (given < -rank || given >= rank) {
        return OutOfRange("Invalid reduction dimension ", given, " for the shape ", input.shape());
      }
      const int axis = given < 0 ? given + rank : given;
      if (is_joined[axis]) return InvalidArgument("Duplicate reduction dimension ", given);
      is_joined[axis] = true;
      order.push_back(axis);
    }
    Shape shape = input.shape();
    for (int axis = rank - 1; axis >= 0; --axis) {
      if (!is_joined[axis]) {
        order.push_back(axis);
      } else if (keep_dims) {
        shape[axis] = 1;
      } else {
        shape.Remove(axis);
      }
    }
    std::reverse(order.begin(), order.end());

    ASSIGN_OR_RETURN(Tensor result, context.Allocate(DataType::kString, shape));
    if (input.num_elements() == 0) return result;
    const int64_t rows = result.num_elements();
    RETURN_IF_ERROR(
        CheckTextFits(TextBytes(input) + RepeatedBytes(separator, input.num_elements() - rows)));
    ASSIGN_OR_RETURN(const Tensor parts,
                     Extract(context, input, Layout(input.shape()).Permute(order)));
    const int64_t width = input.num_elements() / rows;
    for (int64_t row = 0; row < rows; ++row) {
      result.mutable_data<std::string>()[row] =
          absl::StrJoin(parts.span<std::string>().subspan(row * width, width), separator);
    }
    return result;
  }

  std::string separator;
  bool keep_dims;
};

// As in stock, the empty strings that start a segment get no separator.
struct UnsortedSegmentJoin {
  explicit UnsortedSegmentJoin(const Attrs& attrs) : separator(attrs.String("separator")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input, const Tensor& ids,
                                    const Tensor& num_segments) const {
    ASSIGN_OR_RETURN(const int64_t count, ReadScalar(num_segments, "Number of segments"));
    if (ids.rank() == 0) return InvalidArgument("segment_ids cannot have rank 0");
    if (ids.rank() > input.rank()) {
      return OutOfRange("segment_ids has rank ", ids.rank(), ", but the input only ", input.rank());
    }
    if (ids.shape() != input.shape().Sub(0, ids.rank())) {
      return InvalidArgument("The input's shape ", input.shape(),
                             " does not start with that of segment_ids, ", ids.shape());
    }
    Shape shape = input.shape().Sub(ids.rank(), input.rank());
    const int64_t width = shape.num_elements();
    shape.Insert(0, count);
    RETURN_IF_ERROR(CheckTextFits(RepeatedBytes(separator, input.num_elements())));
    ASSIGN_OR_RETURN(Tensor result, context.Allocate(DataType::kString, shape));

    const Integers segments(ids);
    const auto* part = input.data<std::string>();
    for (int64_t i = 0; i < segments.size(); ++i) {
      if (!InRange(segments[i], count)) {
        return InvalidArgument("segment_ids", PositionText(ids.shape(), i), " = ", segments[i],
                               " is out of range [0, ", count, ")");
      }
      for (std::string& joined :
           result.mutable_span<std::string>().subspan(segments[i] * width, width)) {
        if (!joined.empty()) joined += separator;
        joined += *part++;
      }
    }
    return result;
  }

  std::string separator;
};

}  // namespace

void RegisterJoinOps(OpRegistry& ops) {
  ops.Add<StringJoin>("StringJoin").Add<ReduceJoin>("ReduceJoin");
  ops.Add<UnsortedSegmentJoin>("UnsortedSegmentJoin");
}

}  // namespace tensord
