#include "tensord/lib/kernels/array/parallel_concat_ops.h"

#include <cstdint>
#include <cstring>

#include "tensord/lib/kernels/array/concat.h"
#include "tensord/lib/kernels/array/integers.h"

namespace tensord {
namespace {

absl::Status CheckIsRowOf(const Tensor& row, const Shape& whole) {
  Shape wanted = whole;
  if (wanted.rank() > 0) wanted[0] = 1;
  if (wanted.rank() > 0 && row.shape() == wanted) return absl::OkStatus();
  return InvalidArgument("A tensor of shape ", row.shape(), " is not one row of ", whole);
}

struct ShapedByAttr {
  explicit ShapedByAttr(const Attrs& attrs) {
    const PartialShape given = attrs.ShapeValue("shape");
    if (given && given->num_elements() >= 0) {
      shape = *given;
    } else {
      attrs.Reject(InvalidArgument("shape attr must be fully defined, got ", ToString(given)));
    }
  }

  Shape shape;
};

struct ParallelConcat : ShapedByAttr {
  using ShapedByAttr::ShapedByAttr;

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& first) const {
    RETURN_IF_ERROR(CheckIsRowOf(first, shape));
    ASSIGN_OR_RETURN(Tensor whole, Concatenate(context, context.inputs(), 0));
    if (whole.shape() == shape) return whole;
    return InvalidArgument("The rows make up the shape ", whole.shape(), ", not ", shape);
  }
};

struct ParallelConcatStart : ShapedByAttr {
  explicit ParallelConcatStart(const Attrs& attrs)
      : ShapedByAttr(attrs), dtype(attrs.Type("dtype")) {}

  absl::StatusOr<Tensor> operator()(Context& /*context*/) const {
    return Tensor::Zeros(dtype, shape);
  }

  DataType dtype;
};

// The one kernel that writes to a shared tensor: the rewritten graph reads the output of
// _ParallelConcatStart itself, after the updates. Only plain elements are safe in any other graph.
struct ParallelConcatUpdate {
  explicit ParallelConcatUpdate(const Attrs& attrs) : row(attrs.Int("loc")) {}

  absl::StatusOr<Tensor> operator()(Context& context) const {
    Tensor whole = context.TakeInput(0);
    const Tensor& update = context.input(1);
    RETURN_IF_ERROR(CheckIsRowOf(update, whole.shape()));
    if (!InRange(row, whole.dim(0))) {
      return InvalidArgument("There is no row ", row, " in the shape ", whole.shape());
    }
    std::memmove(whole.mutable_data() + row * update.num_bytes(), update.data(),
                 update.num_bytes());
    return whole;
  }

  int64_t row;
};

}  // namespace

void RegisterParallelConcatOps(OpRegistry& ops) {
  ops.Add<ParallelConcat>("ParallelConcat");
  ops.Add<ParallelConcatStart>("_ParallelConcatStart", {{"dtype", kPlainTypes}});
  ops.Add<ParallelConcatUpdate>("_ParallelConcatUpdate", kPlainTypes);
}

}  // namespace tensord
