#include "tensord/lib/kernels/math/quantize_ops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>

#include "tensord/lib/framework/coded_types.h"
#include "tensord/lib/kernels/math/row_caster.h"

namespace tensord {
namespace {

constexpr double kNanosPerElement = 3;

enum class Mode : uint8_t { kMinCombined, kMinFirst, kScaled };

// What both ops share: the codes of the type, and one range for the whole or for each slice.
struct Quantization {
  explicit Quantization(const Attrs& attrs)
      : dtype(attrs.Type("T")),
        mode(attrs.String("mode") == "SCALED"      ? Mode::kScaled
             : attrs.String("mode") == "MIN_FIRST" ? Mode::kMinFirst
                                                   : Mode::kMinCombined),
        axis(attrs.Int("axis")),
        span(std::ldexp(1, 8 * DataTypeSize(dtype)) - 1),
        lowest(dtype == DataType::kQUint8 || dtype == DataType::kQUint16 ? 0 : -(span + 1) / 2),
        highest(lowest + span),
        lowest_scaled(lowest + (attrs.Bool("narrow_range") ? 1 : 0)) {}

  absl::Status CheckRanges(const Tensor& input, const Tensor& min, const Tensor& max) const {
    if (axis < -1 || axis >= input.rank()) {
      return InvalidArgument("Axis must be less than input dimension(", input.rank(),
                             "), and at least -1, got ", axis);
    }
    const int64_t slices = axis < 0 ? 1 : input.dim(axis);
    if (min.num_elements() == slices && max.num_elements() == slices) return absl::OkStatus();
    return InvalidArgument("min_range and max_range must have ", slices, " element(s), got shapes ",
                           min.shape(), " and ", max.shape());
  }

  // Each element becomes `formula(slice)(element)`. Stock works in float, and so do the formulas.
  template <typename Formula>
  absl::StatusOr<Tensor> Map(Context& context, const Tensor& input, DataType result_type,
                             Formula formula) const {
    ASSIGN_OR_RETURN(Tensor result, context.Allocate(result_type, input.shape()));
    const int64_t slices = axis < 0 ? 1 : input.dim(axis);
    const int64_t run = input.shape().Product(axis + 1, input.rank());
    const RowCaster widen(input.dtype(), DataType::kDouble);
    const RowCaster narrow(DataType::kDouble, result_type);
    const auto map_range = [&](int64_t begin, int64_t end) {
      double piece[CastBuffer::kElements];
      while (begin < end) {
        const int64_t count = std::min({CastBuffer::kElements, run - begin % run, end - begin});
        widen(input.data() + begin * DataTypeSize(input.dtype()), count, piece);
        std::transform(piece, piece + count, piece, formula(begin / run % slices));
        narrow(piece, count, result.mutable_data() + begin * DataTypeSize(result_type));
        begin += count;
      }
    };
    context.pool().ParallelFor(input.num_elements(), kNanosPerElement, map_range);
    return result;
  }

  DataType dtype;
  Mode mode;
  int64_t axis;
  double span;
  double lowest;
  double highest;
  double lowest_scaled;
};

struct Quantize : Quantization {
  struct Range {
    float min;
    float max;
    float scale;
  };

  explicit Quantize(const Attrs& attrs)
      : Quantization(attrs),
        ties_to_even(attrs.String("round_mode") == "HALF_TO_EVEN"),
        least_width(attrs.Float("ensure_minimum_range")) {
    if (ties_to_even && mode != Mode::kScaled) {
      attrs.Reject(InvalidArgument("Round mode 'HALF_TO_EVEN' only supported for mode 'SCALED'"));
    }
  }

  absl::Status operator()(Context& context, const Tensor& input, const Tensor& min,
                          const Tensor& max) const {
    RETURN_IF_ERROR(CheckRanges(input, min, max));
    if (mode == Mode::kMinFirst && axis >= 0) {
      return Unimplemented("The mode MIN_FIRST cannot have an axis");
    }
    const Shape shape = axis < 0 ? Shape() : Shape{min.num_elements()};
    ASSIGN_OR_RETURN(Tensor used_min, context.Allocate(DataType::kFloat, shape));
    ASSIGN_OR_RETURN(Tensor used_max, context.Allocate(DataType::kFloat, shape));
    const auto range_of = [&](int64_t slice) {
      return Adjusted(min.data<float>()[slice], max.data<float>()[slice]);
    };
    for (int64_t slice = 0; slice < min.num_elements(); ++slice) {
      if (max.data<float>()[slice] < min.data<float>()[slice]) {
        return InvalidArgument("input_max_range must be larger than input_min_range.");
      }
      used_min.mutable_data<float>()[slice] = range_of(slice).min;
      used_max.mutable_data<float>()[slice] = range_of(slice).max;
    }
    ASSIGN_OR_RETURN(Tensor codes, Map(context, input, dtype, [&](int64_t slice) {
                       return [this, range = range_of(slice)](float x) { return Code(range, x); };
                     }));
    context.set_output(0, std::move(codes));
    context.set_output(1, std::move(used_min));
    context.set_output(2, std::move(used_max));
    return absl::OkStatus();
  }

  // The range comes to hold zero, and to have some width.
  Range Adjusted(float wanted_min, float wanted_max) const {
    const float min = std::min(0.0F, wanted_min);
    const float width = std::max({1.0F, std::abs(wanted_min), std::abs(wanted_max)}) * least_width;
    const float max = std::max({0.0F, wanted_max, min + width});
    if (mode != Mode::kScaled) return {min, max, static_cast<float>(span / (max - min))};
    const auto scale_to = [](float code, float bound) {
      return code * bound > 0 ? code / bound : std::numeric_limits<float>::max();
    };
    const float scale = std::min(scale_to(lowest_scaled, min), scale_to(highest, max));
    return {static_cast<float>(lowest_scaled) / scale, static_cast<float>(highest) / scale, scale};
  }

  double Code(const Range& range, float x) const {
    const auto offset = static_cast<float>(lowest);
    const float inside = std::max(std::min(x, range.max), range.min);
    float code = 0;
    if (mode == Mode::kScaled) {
      code = ties_to_even ? std::rint(inside * range.scale) : std::round(inside * range.scale);
    } else if (mode == Mode::kMinFirst) {
      code = std::round(x * range.scale) - (std::round(range.min * range.scale) - offset);
    } else if (lowest < 0) {
      code = std::round(std::fma(inside - range.min, range.scale, offset));
    } else {
      code = std::floor(std::fma(inside - range.min, range.scale, 0.5F));
    }
    return std::clamp<double>(code, lowest, highest);
  }

  bool ties_to_even;
  float least_width;
};

struct Dequantize : Quantization {
  explicit Dequantize(const Attrs& attrs) : Quantization(attrs), result_type(attrs.Type("dtype")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input, const Tensor& mins,
                                    const Tensor& maxes) const {
    RETURN_IF_ERROR(CheckRanges(input, mins, maxes));
    return Map(context, input, result_type, [&](int64_t slice) {
      float min = mins.data<float>()[slice];
      const float max = maxes.data<float>()[slice];
      auto step = static_cast<float>((max - min) / span);
      auto code_of_min = static_cast<float>(lowest);
      if (mode == Mode::kMinFirst && step != 0) min = std::round(min / step) * step;
      if (mode == Mode::kScaled) {
        step = static_cast<float>(max / highest);
        if (lowest < 0) step = std::max(step, static_cast<float>(min / lowest_scaled));
        min = code_of_min = 0;
      }
      return [=](float code) { return (code - code_of_min) * step + min; };
    });
  }

  DataType result_type;
};

}  // namespace

void RegisterQuantizeOps(OpRegistry& ops) {
  ops.Add<Quantize>("QuantizeV2", kQuantizedTypes).Add<Dequantize>("Dequantize", kQuantizedTypes);
}

}  // namespace tensord
