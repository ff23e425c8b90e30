#include "tensord/lib/kernels/nn/fake_quant_ops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/strings/match.h"

namespace tensord {
namespace {

// Evenly spaced values. They are shifted a little from the wanted range, so that zero is one.
struct Levels {
  Levels(float min, float max, float first_code, float last_code)
      : is_unset(min == 0 && max == 0),
        step((max - min) / (last_code - first_code)),
        steps_per_unit((last_code - first_code) / (max - min)) {
    const float zero_code = std::round(std::clamp(first_code - min / step, first_code, last_code));
    lowest = (first_code - zero_code) * step;
    highest = (last_code - zero_code) * step;
    steps_below_zero = std::floor(-lowest * steps_per_unit + 0.5F);
  }

  // Stock's ops differ in whether they divide, which decides the level of a value halfway.
  float Nearest(float x, bool divides) const {
    if (is_unset) return 0;
    const float above_lowest = std::max(std::min(x, highest), lowest) - lowest;
    const float steps = divides ? above_lowest / step : above_lowest * steps_per_unit;
    return std::floor(steps - steps_below_zero + 0.5F) * step;
  }

  bool is_unset;  // Variables for a range start so. All values then give zero, and have a slope.
  float step;
  float steps_per_unit;
  float lowest;
  float highest;
  float steps_below_zero;
};

// The range is in attrs, or in the last two inputs: scalars, or vectors for the last axis.
class FakeQuantOp {
 public:
  explicit FakeQuantOp(const Attrs& attrs)
      : is_per_channel_(absl::StrContains(attrs.op(), "PerChannel")),
        first_code_(attrs.Bool("narrow_range") ? 1 : 0) {
    const int64_t bits = attrs.Int("num_bits");
    if (bits < 2 || bits > 16) {
      attrs.Reject(InvalidArgument("num_bits must be between 2 and 16, inclusive"));
      return;
    }
    last_code_ = static_cast<float>((1 << bits) - 1);
    if (!attrs.Has("min")) return;
    const float min = attrs.Float("min");
    const float max = attrs.Float("max");
    if (!(min < max)) {
      attrs.Reject(InvalidArgument("min has to be smaller than max, was: ", min, " >= ", max));
    }
    fixed_.emplace_back(min, max, first_code_, last_code_);
  }

 protected:
  bool has_scalar_variables() const { return fixed_.empty() && !is_per_channel_; }

  // Element i of `x` has the levels i % size.
  absl::StatusOr<std::vector<Levels>> ReadLevels(const Context& context, const Tensor& x) const {
    if (!fixed_.empty()) return fixed_;
    if (is_per_channel_ && x.rank() == 0) return InvalidArgument("inputs must be at least rank 1");
    const Shape shape = is_per_channel_ ? Shape{x.dim(x.rank() - 1)} : Shape();
    const absl::Span<const Tensor> range = context.inputs().last(2);
    for (const int i : {0, 1}) {
      const char* const name = i == 0 ? "min" : "max";
      if (range[i].rank() != shape.rank()) {
        return InvalidArgument("`", name, "` must be rank ", shape.rank(), " but is rank ",
                               range[i].rank());
      }
      if (range[i].shape() != shape) {
        return InvalidArgument(name, " has incorrect size, expected ", shape[0], " was ",
                               range[i].dim(0));
      }
    }
    std::vector<Levels> levels;
    levels.reserve(range[0].num_elements());
    for (int64_t i = 0; i < range[0].num_elements(); ++i) {
      levels.emplace_back(range[0].data<float>()[i], range[1].data<float>()[i], first_code_,
                          last_code_);
    }
    return levels;
  }

 private:
  bool is_per_channel_;
  float first_code_;
  float last_code_ = 0;
  std::vector<Levels> fixed_;
};

struct FakeQuant : FakeQuantOp {
  using FakeQuantOp::FakeQuantOp;

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& x) const {
    ASSIGN_OR_RETURN(const std::vector<Levels> levels, ReadLevels(context, x));
    ASSIGN_OR_RETURN(Tensor y, context.ReuseOrAllocate({0}, DataType::kFloat, x.shape()));
    if (y.num_elements() == 0) return y;
    const bool divides = has_scalar_variables();
    context.pool().ParallelFor(x.num_elements(), 3, [&](int64_t i, int64_t end) {
      for (size_t channel = i % levels.size(); i < end; ++i) {
        y.mutable_data<float>()[i] = levels[channel].Nearest(x.data<float>()[i], divides);
        if (++channel == levels.size()) channel = 0;
      }
    });
    return y;
  }
};

// The gradient passes straight through within the range, and otherwise goes to the range's ends.
struct FakeQuantGradient : FakeQuantOp {
  using FakeQuantOp::FakeQuantOp;

  absl::Status operator()(Context& context, const Tensor& gradient, const Tensor& x) const {
    if (gradient.shape() != x.shape()) {
      return InvalidArgument("gradient and input must be the same size, got ", gradient.shape(),
                             " and ", x.shape());
    }
    ASSIGN_OR_RETURN(const std::vector<Levels> levels, ReadLevels(context, x));
    ASSIGN_OR_RETURN(Tensor dx, context.Allocate(DataType::kFloat, x.shape()));
    std::vector<double> ends(2 * levels.size());
    for (size_t i = 0, channel = 0; i < x.num_elements(); ++i) {
      const Levels& range = levels[channel];
      const float value = x.data<float>()[i];
      const float dy = gradient.data<float>()[i];
      const bool passes = range.is_unset || (value >= range.lowest && value <= range.highest);
      dx.mutable_data<float>()[i] = dy * static_cast<float>(passes);
      if (!passes && value < range.lowest) ends[channel] += dy;
      if (!passes && value > range.highest) ends[levels.size() + channel] += dy;
      if (++channel == levels.size()) channel = 0;
    }
    context.set_output(0, std::move(dx));
    for (int i = 1; i < context.num_outputs(); ++i) {
      ASSIGN_OR_RETURN(Tensor sums, context.Allocate(DataType::kFloat, context.input(2).shape()));
      std::copy_n(ends.data() + (i - 1) * levels.size(), levels.size(), sums.mutable_data<float>());
      context.set_output(i, std::move(sums));
    }
    return absl::OkStatus();
  }
};

}  // namespace

void RegisterFakeQuantOps(OpRegistry& ops) {
  ops.Add<FakeQuant>("FakeQuantWithMinMaxArgs")
      .Add<FakeQuant>("FakeQuantWithMinMaxVars")
      .Add<FakeQuant>("FakeQuantWithMinMaxVarsPerChannel")
      .Add<FakeQuantGradient>("FakeQuantWithMinMaxArgsGradient")
      .Add<FakeQuantGradient>("FakeQuantWithMinMaxVarsGradient")
      .Add<FakeQuantGradient>("FakeQuantWithMinMaxVarsPerChannelGradient");
}

}  // namespace tensord
