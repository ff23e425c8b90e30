#include "tensord/lib/kernels/math/reduction_ops.h"

#include <algorithm>
#include <complex>
#include <cstdint>
#include <utility>

#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/lib/kernels/math/compute_type.h"
#include "tensord/lib/kernels/math/formulas.h"
#include "tensord/lib/kernels/math/reducer.h"
#include "tensord/lib/kernels/math/row_caster.h"

namespace tensord {
namespace {

// The axes that a tensor lists, and the shape that reducing them leaves.
struct ReducedAxes {
  static absl::StatusOr<ReducedAxes> Read(const Tensor& input, const Tensor& indices,
                                          bool keeps_dims) {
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
      if (keeps_dims || !axes[axis]) shape.Append(axes[axis] ? 1 : input.dim(axis));
    }
    return ReducedAxes{axes, std::move(shape)};
  }

  AxisSet axes;
  Shape shape;
};

template <Reduction kReduction>
struct Reduce {
  explicit Reduce(const Attrs& attrs)
      : reducer(kReduction, ElementType(attrs)), keeps_dims(attrs.Bool("keep_dims")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input,
                                    const Tensor& indices) const {
    ASSIGN_OR_RETURN(const ReducedAxes reduced, ReducedAxes::Read(input, indices, keeps_dims));
    return reducer.Reduce(input, reduced.axes, reduced.shape, context.pool());
  }

  Reducer reducer;
  bool keeps_dims;
};

struct Mean {
  explicit Mean(const Attrs& attrs)
      : dtype(ElementType(attrs)),
        summer(Reduction::kSum, ComputeType(dtype) == DataType::kInt32 ? DataType::kInt64 : dtype),
        keeps_dims(attrs.Bool("keep_dims")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input,
                                    const Tensor& indices) const {
    ASSIGN_OR_RETURN(const ReducedAxes reduced, ReducedAxes::Read(input, indices, keeps_dims));
    const auto& [axes, shape] = reduced;
    const int64_t size = shape.num_elements();
    if (size < 0) return context.Allocate(dtype, shape);  // Fails, and names the shape.
    if (size == input.num_elements()) return input.Reshaped(shape);
    const int64_t count = input.num_elements() / size;
    const DataType wide = summer.compute_type();
    const auto divide = [&](void* sums, int64_t num_sums) {
      if (count == 0 && TypeSet(kIntegerTypes).contains(dtype)) return;
      DivideElements(wide, sums, num_sums, static_cast<double>(count));
    };
    if (wide == dtype) {
      ASSIGN_OR_RETURN(Tensor sum, summer.Reduce(input, axes, shape, context.pool()));
      divide(sum.mutable_data(), size);
      return sum;
    }
    const auto write = [&, narrow = RowCaster(wide, dtype)](void* sums, int64_t num_sums,
                                                            void* out) {
      divide(sums, num_sums);
      narrow(sums, num_sums, out);
    };
    return summer.Reduce(input, axes, shape, {RowCaster(dtype, wide), write}, context.pool());
  }

  DataType dtype;
  Reducer summer;
  bool keeps_dims;
};

struct EuclideanNorm {
  explicit EuclideanNorm(const Attrs& attrs)
      : dtype(ElementType(attrs)),
        is_complex(TypeSet(kComplexTypes).contains(dtype)),
        root_type(ComputeType(dtype) == DataType::kFloat ? DataType::kFloat : DataType::kDouble),
        square(FindMapping("Square", dtype)),
        summer(Reduction::kSum, is_complex ? root_type : dtype),
        root(FindMapping("Sqrt", root_type)),
        widen(dtype, ComputeType(dtype)),
        to_root_type(summer.compute_type(), root_type),
        narrow(root_type, dtype),
        keeps_dims(attrs.Bool("keep_dims")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input,
                                    const Tensor& indices) const {
    ASSIGN_OR_RETURN(const ReducedAxes reduced, ReducedAxes::Read(input, indices, keeps_dims));
    const auto read = [this](const void* in, int64_t count, void* squares) {
      SquareMagnitudes(static_cast<const char*>(in), count, static_cast<char*>(squares));
    };
    const auto write = [this](void* sums, int64_t count, void* out) {
      TakeRoots(static_cast<const char*>(sums), count, static_cast<char*>(out));
    };
    return summer.Reduce(input, reduced.axes, reduced.shape, {read, write}, context.pool());
  }

  void SquareMagnitudes(const char* in, int64_t size, char* squares) const {
    CastBuffer buffer;
    for (int64_t first = 0; first < size; first += CastBuffer::kElements) {
      const int64_t count = std::min(CastBuffer::kElements, size - first);
      const void* const wide = widen.Read(in + first * DataTypeSize(dtype), count, buffer);
      void* const out = squares + first * DataTypeSize(summer.compute_type());
      if (is_complex) {
        std::transform(static_cast<const Complex128*>(wide),
                       static_cast<const Complex128*>(wide) + count, static_cast<double*>(out),
                       [](Complex128 x) { return std::norm(x); });
      } else {
        square.row({{wide}, out, count});
      }
    }
  }

  void TakeRoots(const char* sums, int64_t size, char* out) const {
    CastBuffer roots;
    for (int64_t first = 0; first < size; first += CastBuffer::kElements) {
      const int64_t count = std::min(CastBuffer::kElements, size - first);
      to_root_type(sums + first * DataTypeSize(summer.compute_type()), count, roots.bytes);
      root.row({{roots.bytes}, roots.bytes, count});
      narrow(roots.bytes, count, out + first * DataTypeSize(dtype));
    }
  }

  DataType dtype;
  bool is_complex;
  DataType root_type;
  Mapping square;
  Reducer summer;
  Mapping root;
  RowCaster widen;
  RowCaster to_root_type;
  RowCaster narrow;
  bool keeps_dims;
};

struct L2Loss {
  explicit L2Loss(const Attrs& attrs) : summer(Reduction::kSum, ElementType(attrs)) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    ASSIGN_OR_RETURN(Tensor loss, summer.ReduceSquares(input, context.pool()));
    DivideElements(loss.dtype(), loss.mutable_data(), 1, 2);
    return CastTensor(loss, input.dtype(), context.pool());
  }

  Reducer summer;
};

}  // namespace

void RegisterReductionOps(OpRegistry& ops) {
  ops.Add<Reduce<Reduction::kSum>>("Sum", kNumberTypes)
      .Add<Reduce<Reduction::kProduct>>("Prod", kNumberTypes)
      .Add<Reduce<Reduction::kMax>>("Max", kRealTypes)
      .Add<Reduce<Reduction::kMin>>("Min", kRealTypes)
      .Add<Reduce<Reduction::kAll>>("All")
      .Add<Reduce<Reduction::kAny>>("Any")
      .Add<Mean>("Mean", kNumberTypes)
      .Add<EuclideanNorm>("EuclideanNorm", kNumberTypes)
      .Add<L2Loss>("L2Loss");
}

}  // namespace tensord
