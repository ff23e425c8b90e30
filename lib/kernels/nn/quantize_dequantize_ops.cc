#include "tensord/lib/kernels/nn/quantize_dequantize_ops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/compute_type.h"
#include "tensord/lib/kernels/math/reducer.h"

namespace tensord {
namespace {

// A tensor whose elements have a range for each position of one axis, or one for all.
struct Channels {
  static absl::StatusOr<Channels> Of(const Tensor& x, int64_t axis) {
    if (axis < -1) return InvalidArgument("Axis must be at least -1. Found ", axis);
    if (axis >= x.rank()) {
      return InvalidArgument("Shape must be at least rank ", static_cast<uint64_t>(axis) + 1,
                             " but is rank ", x.rank());
    }
    if (axis == -1) return Channels{{1, 1, x.num_elements()}, Shape()};
    const auto at = static_cast<int>(axis);
    return Channels{{x.shape().Product(0, at), x.dim(at), x.shape().Product(at + 1, x.rank())},
                    {x.dim(at)}};
  }

  absl::Status CheckRange(const Tensor& min, const Tensor& max) const {
    for (const Tensor* end : {&min, &max}) {
      const char* const name = end == &min ? "input_min_tensor" : "input_max_tensor";
      if (end->rank() != range_shape.rank()) {
        return InvalidArgument("Shape must be rank ", range_shape.rank(), " for ", name, ", got ",
                               end->shape());
      }
      if (end->shape() != range_shape) {
        return InvalidArgument(name, " has incorrect size, was ", end->dim(0), " expected ",
                               view[1]);
      }
    }
    return absl::OkStatus();
  }

  // Calls `visit(channel, begin, end)` for runs of elements that cover the tensor, in parallel.
  template <typename Visit>
  void ForEachRun(ThreadPool& pool, Visit visit) const {
    pool.ParallelFor(view.num_elements(), 3, [&](int64_t begin, int64_t end) {
      while (begin < end) {
        const int64_t run = begin / view[2];
        const int64_t stop = std::min(end, (run + 1) * view[2]);
        visit(run % view[1], std::exchange(begin, stop), stop);
      }
    });
  }

  Shape view;  // [outer, channels, inner]
  Shape range_shape;
};

struct Codes {
  int64_t lowest;
  int64_t highest;
};

// The finest grid of codes that covers a range. The side that has codes to spare is widened.
template <typename T>
struct Grid {
  Grid(T wanted_min, T wanted_max, Codes codes) : min(wanted_min), max(wanted_max) {
    const auto lowest = static_cast<T>(codes.lowest);
    const auto highest = static_cast<T>(codes.highest);
    const auto scale_for = [](T code, T end) {
      return code * end > 0 ? code / end : std::numeric_limits<T>::max();
    };
    const bool is_min_tighter = scale_for(lowest, min) < scale_for(highest, max);
    scale = is_min_tighter ? scale_for(lowest, min) : scale_for(highest, max);
    step = is_min_tighter ? min / lowest : max / highest;
    if (is_min_tighter) {
      max = highest * step;
    } else {
      min = lowest * step;
    }
  }

  T min;
  T max;
  T scale;
  T step;
};

class QuantizeAndDequantize {
 public:
  explicit QuantizeAndDequantize(const Attrs& attrs)
      : is_signed_(attrs.Bool("signed_input")),
        is_narrow_(attrs.Bool("narrow_range")),
        has_range_(attrs.Bool("range_given")),
        rounds_up_(attrs.Has("round_mode") && attrs.String("round_mode") == "HALF_UP"),
        bits_(attrs.Has("num_bits") ? attrs.Int("num_bits") : 0),
        axis_(attrs.Int("axis")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& x, const Tensor& given_min,
                                    const Tensor& given_max) const {
    ASSIGN_OR_RETURN(const Codes codes, ReadCodes(context));
    ASSIGN_OR_RETURN(const Channels channels, Channels::Of(x, axis_));
    if (has_range_) RETURN_IF_ERROR(channels.CheckRange(given_min, given_max));
    if (x.num_elements() == 0) return x;
    const auto find_end = [&](Reduction reduction, const Tensor& given) -> absl::StatusOr<Tensor> {
      if (has_range_) return given;
      return Reducer(reduction, x.dtype())
          .Reduce(x.Reshaped(channels.view), AxisSet().set(0).set(2), channels.range_shape,
                  context.pool());
    };
    ASSIGN_OR_RETURN(const Tensor min, find_end(Reduction::kMin, given_min));
    ASSIGN_OR_RETURN(const Tensor max, find_end(Reduction::kMax, given_max));
    return x.dtype() == DataType::kFloat ? Round<float>(context, channels, codes, min, max)
                                         : Round<double>(context, channels, codes, min, max);
  }

 private:
  absl::StatusOr<Codes> ReadCodes(const Context& context) const {
    int64_t bits = bits_;
    if (context.num_inputs() > 3) {
      ASSIGN_OR_RETURN(bits, ReadScalar(context.input(3), "num_bits"));
    }
    if (bits <= 0 || bits >= (is_signed_ ? 62 : 63)) {
      return InvalidArgument("num_bits is out of range: ", bits);
    }
    if (!is_signed_) return Codes{0, (int64_t{1} << bits) - 1};
    const int64_t half = int64_t{1} << (bits - 1);
    return Codes{is_narrow_ ? 1 - half : -half, half - 1};
  }

  template <typename T>
  absl::StatusOr<Tensor> Round(Context& context, const Channels& channels, Codes codes,
                               const Tensor& min, const Tensor& max) const {
    if (has_range_ && axis_ == -1 && !(min.scalar<T>() <= max.scalar<T>())) {
      return InvalidArgument("Invalid range: input_min ", min.scalar<T>(), " > input_max ",
                             max.scalar<T>());
    }
    std::vector<Grid<T>> grids;
    grids.reserve(min.num_elements());
    for (int64_t i = 0; i < min.num_elements(); ++i) {
      grids.emplace_back(min.data<T>()[i], max.data<T>()[i], codes);
    }
    const T* const x = context.input(0).data<T>();
    ASSIGN_OR_RETURN(Tensor y, context.Allocate(min.dtype(), context.input(0).shape()));
    channels.ForEachRun(context.pool(), [&](int64_t channel, int64_t i, int64_t end) {
      const Grid<T> grid = grids[channel];
      for (; i < end; ++i) {
        const T code =
            (has_range_ ? std::max(std::min(x[i], grid.max), grid.min) : x[i]) * grid.scale;
        y.mutable_data<T>()[i] =
            (rounds_up_ ? std::floor(code + T{0.5}) : std::rint(code)) * grid.step;
      }
    });
    return y;
  }

  bool is_signed_;
  bool is_narrow_;
  bool has_range_;
  bool rounds_up_;
  int64_t bits_;
  int64_t axis_;
};

// The gradient passes within the range. The range itself gets none.
struct QuantizeAndDequantizeGrad {
  explicit QuantizeAndDequantizeGrad(const Attrs& attrs) : axis(attrs.Int("axis")) {}

  absl::Status operator()(Context& context, const Tensor& gradient, const Tensor& x,
                          const Tensor& min, const Tensor& max) const {
    ASSIGN_OR_RETURN(const Channels channels, Channels::Of(x, axis));
    if (gradient.shape() != x.shape()) {
      return InvalidArgument("gradient and input must be the same size");
    }
    RETURN_IF_ERROR(channels.CheckRange(min, max));
    ASSIGN_OR_RETURN(Tensor dx, context.Allocate(x.dtype(), x.shape()));
    RETURN_IF_ERROR(VisitType(kFullFloatTypes, x.dtype(), [&](auto tag) {
      using T = TypeOf<decltype(tag)>;
      channels.ForEachRun(context.pool(), [&](int64_t channel, int64_t i, int64_t end) {
        for (; i < end; ++i) {
          const T value = x.data<T>()[i];
          const bool passes = value >= min.data<T>()[channel] && value <= max.data<T>()[channel];
          dx.mutable_data<T>()[i] = gradient.data<T>()[i] * static_cast<T>(passes);
        }
      });
    }));
    ASSIGN_OR_RETURN(const Tensor zeros, Tensor::Zeros(x.dtype(), min.shape()));
    context.set_output(0, std::move(dx));
    context.set_output(1, zeros);
    context.set_output(2, zeros);
    return absl::OkStatus();
  }

  int64_t axis;
};

}  // namespace

void RegisterQuantizeDequantizeOps(OpRegistry& ops) {
  for (const char* op :
       {"QuantizeAndDequantizeV2", "QuantizeAndDequantizeV3", "QuantizeAndDequantizeV4"}) {
    ops.Add<Widened<QuantizeAndDequantize>>(op);
  }
  ops.Add<Widened<QuantizeAndDequantizeGrad, 3>>("QuantizeAndDequantizeV4Grad");
}

}  // namespace tensord
