#include "tensord/lib/kernels/math/reduction_ops.h"

#include <complex>
#include <cstdint>

#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/broadcast.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/lib/kernels/math/compute_type.h"
#include "tensord/lib/kernels/math/formulas.h"
#include "tensord/lib/kernels/math/reducer.h"

namespace tensord {
namespace {

// A reduction over the axes that a tensor lists.
class AxisReducer {
 public:
  AxisReducer(const Attrs& attrs, Reduction reduction, DataType dtype)
      : reducer_(reduction, dtype), keeps_dims_(attrs.Bool("keep_dims")) {}

  absl::StatusOr<Tensor> Reduce(const Tensor& input, const Tensor& indices,
                                ThreadPool& pool) const {
    const int rank = input.rank();
    const Integers listed(indices);
    AxisSet axes;
    for (int64_t i = 0; i < listed.size(); ++i) {
      if (listed[i] < -rank || listed[i] >= rank) {
        return InvalidArgument("Invalid reduction dimension (", listed[i], " for input with ", rank,
                               " dimension(s)");
      }
      const int64_t axis = listed[i] < 0 ? listed[i] + rank : listed[i];
      if (axes[axis]) {
        return InvalidArgument("Invalid reduction arguments: Axes contains duplicate dimension: ",
                               axis);
      }
      axes[axis] = true;
    }
    Shape shape;
    for (int axis = 0; axis < rank; ++axis) {
      if (keeps_dims_ || !axes[axis]) shape.Append(axes[axis] ? 1 : input.dim(axis));
    }
    return reducer_.Reduce(input, axes, shape, pool);
  }

 private:
  Reducer reducer_;
  bool keeps_dims_;
};

template <Reduction kReduction>
struct Reduce {
  explicit Reduce(const Attrs& attrs) : reducer(attrs, kReduction, ElementType(attrs)) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input,
                                    const Tensor& axes) const {
    return reducer.Reduce(input, axes, context.pool());
  }

  AxisReducer reducer;
};

struct Mean {
  explicit Mean(const Attrs& attrs)
      : sums_in_int64(ComputeType(ElementType(attrs)) == DataType::kInt32),
        summer(attrs, Reduction::kSum, sums_in_int64 ? DataType::kInt64 : ElementType(attrs)) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input,
                                    const Tensor& axes) const {
    if (!sums_in_int64) return Average(input, axes, context.pool());
    ASSIGN_OR_RETURN(const Tensor wide, CastTensor(input, DataType::kInt64, context.pool()));
    ASSIGN_OR_RETURN(const Tensor mean, Average(wide, axes, context.pool()));
    return CastTensor(mean, input.dtype(), context.pool());
  }

  absl::StatusOr<Tensor> Average(const Tensor& input, const Tensor& axes, ThreadPool& pool) const {
    ASSIGN_OR_RETURN(Tensor sum, summer.Reduce(input, axes, pool));
    // The sum is then shared with the input, and must not be written to.
    if (sum.num_elements() == input.num_elements()) return sum;
    const int64_t count = input.num_elements() / sum.num_elements();
    if (count == 0 && TypeSet(kIntegerTypes).contains(sum.dtype())) return sum;
    DivideElements(sum.dtype(), sum.mutable_data(), sum.num_elements(), static_cast<double>(count));
    return sum;
  }

  bool sums_in_int64;
  AxisReducer summer;
};

struct EuclideanNorm {
  explicit EuclideanNorm(const Attrs& attrs)
      : root_type(ComputeType(ElementType(attrs)) == DataType::kFloat ? DataType::kFloat
                                                                      : DataType::kDouble),
        square(FindMapping("Square", ElementType(attrs))),
        summer(
            attrs, Reduction::kSum,
            TypeSet(kComplexTypes).contains(ElementType(attrs)) ? root_type : ElementType(attrs)),
        root(FindMapping("Sqrt", root_type)) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input,
                                    const Tensor& axes) const {
    ThreadPool& pool = context.pool();
    ASSIGN_OR_RETURN(const Tensor squares, SquaredMagnitudes(context, input));
    ASSIGN_OR_RETURN(const Tensor sum, summer.Reduce(squares, axes, pool));
    ASSIGN_OR_RETURN(Tensor norm, CastTensor(sum, root_type, pool));
    MapElements(root, {&norm}, norm, pool);
    return CastTensor(norm, input.dtype(), pool);
  }

  absl::StatusOr<Tensor> SquaredMagnitudes(Context& context, const Tensor& input) const {
    const bool is_complex = input.dtype() == DataType::kComplex128;
    ASSIGN_OR_RETURN(
        Tensor squares,
        context.ReuseOrAllocate({0}, is_complex ? root_type : input.dtype(), input.shape()));
    if (is_complex) {
      double* out = squares.mutable_data<double>();
      for (const Complex128& element : input.span<Complex128>()) *out++ = std::norm(element);
    } else {
      MapElements(square, {&input}, squares, context.pool());
    }
    return squares;
  }

  DataType root_type;
  Mapping square;
  AxisReducer summer;
  Mapping root;
};

struct L2Loss {
  explicit L2Loss(const Attrs& attrs) : summer(Reduction::kSum, ElementType(attrs)) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    absl::StatusOr<Tensor> loss = summer.ReduceSquares(input, context.pool());
    if (loss.ok()) DivideElements(loss->dtype(), loss->mutable_data(), 1, 2);
    return loss;
  }

  Reducer summer;
};

}  // namespace

void RegisterReductionOps(OpRegistry& ops) {
  ops.Add<Widened<Reduce<Reduction::kSum>>>("Sum", kNumberTypes)
      .Add<Widened<Reduce<Reduction::kProduct>>>("Prod", kNumberTypes)
      .Add<Widened<Reduce<Reduction::kMax>>>("Max", kRealTypes)
      .Add<Widened<Reduce<Reduction::kMin>>>("Min", kRealTypes)
      .Add<Reduce<Reduction::kAll>>("All")
      .Add<Reduce<Reduction::kAny>>("Any")
      .Add<Widened<Mean>>("Mean", kNumberTypes)
      .Add<Widened<EuclideanNorm>>("EuclideanNorm", kNumberTypes)
      .Add<Widened<L2Loss>>("L2Loss");
}

}  // namespace tensord
