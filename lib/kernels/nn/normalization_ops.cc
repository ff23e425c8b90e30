#include "tensord/lib/kernels/nn/normalization_ops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "tensord/lib/kernels/math/activation.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/lib/kernels/math/in_batches.h"
#include "tensord/lib/kernels/nn/fused_ops.h"
#include "tensord/lib/kernels/nn/normalization.h"
#include "tensord/lib/kernels/nn/working_form.h"

namespace tensord {
namespace {

using Kind = Normalization::Kind;

constexpr double kNanosPerElement = 0.4;

// The shape of `x`, with channels last.
absl::StatusOr<Shape> ShapeOfImages(DataFormat format, const Tensor& x) {
  if (x.rank() == 4 || x.rank() == 5) return format.ToWorking(x.shape());
  return InvalidArgument("input must be 4 or 5-dimensional, got shape ", x.shape());
}

int64_t Channels(const Shape& x) { return x[x.rank() - 1]; }
// How many values each channel has.
int64_t Samples(const Shape& x) { return x.Product(0, x.rank() - 1); }

// Checks that the inputs [begin, end) have a value for each channel.
absl::Status CheckPerChannel(const Context& context, int begin, int end, const Shape& x) {
  for (int i = begin; i < end; ++i) {
    if (context.input(i).shape() != Shape{Channels(x)}) {
      return InvalidArgument("input ", i, " must be a vector with a value for each of ",
                             Channels(x), " channels, got shape ", context.input(i).shape());
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> PerChannel(const Shape& x, float value) {
  ASSIGN_OR_RETURN(Tensor vector, Tensor::Allocate(DataType::kFloat, {Channels(x)}));
  std::fill_n(vector.mutable_data<float>(), vector.num_elements(), value);
  return vector;
}

absl::Status ForEachPart(const Tensor& x, absl::FunctionRef<absl::Status(BatchPart)> visit) {
  return ForEachBatchPart(x.dtype(), x.dim(0), x.num_elements(), visit);
}

// Each channel's mean and variance over a batch, from those over its parts.
class PooledMoments {
 public:
  void Add(const Tensor& mean, const Tensor& variance, BatchPart part) {
    const double weight =
        static_cast<double>(part.end - part.begin) / static_cast<double>(part.batch_size);
    means_.resize(mean.num_elements());
    mean_squares_.resize(mean.num_elements());
    for (size_t c = 0; c < means_.size(); ++c) {
      const double part_mean = mean.data<float>()[c];
      means_[c] += weight * part_mean;
      mean_squares_[c] += weight * (variance.data<float>()[c] + part_mean * part_mean);
    }
  }

  void Get(Tensor& mean, Tensor& variance) const {
    for (size_t c = 0; c < means_.size(); ++c) {
      mean.mutable_data<float>()[c] = static_cast<float>(means_[c]);
      variance.mutable_data<float>()[c] =
          static_cast<float>(std::max(mean_squares_[c] - means_[c] * means_[c], 0.0));
    }
  }

 private:
  std::vector<double> means_;
  std::vector<double> mean_squares_;
};

// Outputs from `first` on exist only for the sake of GPUs. They get stock's shape.
absl::Status SetUnusedOutputs(Context& context, int first, const Shape& shape) {
  for (int i = first; i < context.num_outputs(); ++i) {
    ASSIGN_OR_RETURN(Tensor zeros, Tensor::Zeros(DataType::kFloat, shape));
    context.set_output(i, std::move(zeros));
  }
  return absl::OkStatus();
}

// Inputs: x, scale, offset, and the running mean and variance. Outputs: y, the new running mean and
// variance, and the mean and variance that y was computed with.
class FusedBatchNorm {
 public:
  explicit FusedBatchNorm(const Attrs& attrs)
      : format_(attrs.String("data_format")),
        how_{Kind::kBatch, attrs.Float("epsilon"), !attrs.Bool("is_training")},
        new_weight_(attrs.Float("exponential_avg_factor")) {
    if (!attrs.Has("activation_mode")) return;
    if (attrs.Int("num_side_inputs") != 0) {
      attrs.Reject(InvalidArgument("Side inputs are not supported on a CPU"));
    }
    if (const std::string name = attrs.String("activation_mode"); name != "Identity") {
      const absl::StatusOr<Activation> named = Activation::Named(name);
      attrs.Reject(named.status());
      activation_ = named.value_or(Activation());
    }
  }

  absl::Status operator()(Context& context, const Tensor& any_x) const {
    ASSIGN_OR_RETURN(const Shape x, ShapeOfImages(format_, any_x));
    const bool reads_running = how_.moments_are_given || new_weight_ != 1;
    RETURN_IF_ERROR(CheckPerChannel(context, 1, reads_running ? 5 : 3, x));
    Tensor mean = context.input(3);
    Tensor variance = context.input(4);
    if (!how_.moments_are_given || x.num_elements() == 0) {
      ASSIGN_OR_RETURN(mean, PerChannel(x, 0));
      ASSIGN_OR_RETURN(variance, PerChannel(x, 0));
    }
    ASSIGN_OR_RETURN(Tensor y, Normalize(context, mean, variance));
    context.set_output(0, std::move(y));

    // The running variance is the unbiased estimate.
    const auto samples = static_cast<float>(Samples(x));
    ASSIGN_OR_RETURN(Tensor new_mean, Blend(x, context.input(3), mean, 1));
    ASSIGN_OR_RETURN(Tensor new_variance,
                     Blend(x, context.input(4), variance, samples / std::max(samples - 1, 1.0F)));
    context.set_output(1, std::move(new_mean));
    context.set_output(2, std::move(new_variance));
    context.set_output(3, std::move(mean));
    context.set_output(4, std::move(variance));
    return SetUnusedOutputs(context, 5, {0});
  }

 private:
  // In training it sets the moments. A batch that is widened in parts then takes two passes, of
  // which the first only finds them.
  absl::StatusOr<Tensor> Normalize(Context& context, Tensor& mean, Tensor& variance) const {
    const Tensor& any_x = context.input(0);
    Normalization how = how_;
    PooledMoments pooled;
    Tensor result;
    const auto normalize = [&](BatchPart part) -> absl::Status {
      ASSIGN_OR_RETURN(const Tensor x, format_.ToWorking(context, part.Of(any_x)));
      ASSIGN_OR_RETURN(Tensor y, context.Allocate(DataType::kFloat, x.shape()));
      if (x.num_elements() > 0) {
        RETURN_IF_ERROR(how.Run(context.pool(), x.shape(),
                                {{DNNL_ARG_SRC, x.data()},
                                 {DNNL_ARG_SCALE, context.input(1).data()},
                                 {DNNL_ARG_SHIFT, context.input(2).data()},
                                 {DNNL_ARG_MEAN, mean.data()},
                                 {DNNL_ARG_VARIANCE, variance.data()},
                                 {DNNL_ARG_DST, y.data()}}));
      }
      if (!how.moments_are_given && !part.is_whole()) {
        pooled.Add(mean, variance, part);
        return absl::OkStatus();
      }
      activation_.Apply(y.mutable_data<float>(), y.num_elements(), context.pool());
      ASSIGN_OR_RETURN(y, format_.FromWorking(context, y, any_x.dtype()));
      return part.Store(std::move(y), result);
    };
    RETURN_IF_ERROR(ForEachPart(any_x, normalize));
    if (result.has_value()) return result;
    pooled.Get(mean, variance);
    how.moments_are_given = true;
    RETURN_IF_ERROR(ForEachPart(any_x, normalize));
    return result;
  }

  absl::StatusOr<Tensor> Blend(const Shape& x, const Tensor& running, const Tensor& moment,
                               float correction) const {
    if (x.num_elements() == 0) return PerChannel(x, std::numeric_limits<float>::quiet_NaN());
    if (how_.moments_are_given) return running;
    ASSIGN_OR_RETURN(Tensor blend, Tensor::Allocate(DataType::kFloat, moment.shape()));
    for (int64_t i = 0; i < blend.num_elements(); ++i) {
      const float kept = new_weight_ == 1 ? 0 : (1 - new_weight_) * running.data<float>()[i];
      blend.mutable_data<float>()[i] = kept + new_weight_ * correction * moment.data<float>()[i];
    }
    return blend;
  }

  DataFormat format_;
  Normalization how_;
  float new_weight_;
  Activation activation_;
};

struct FusedBatchNormGrad {
  explicit FusedBatchNormGrad(const Attrs& attrs)
      : format(attrs.String("data_format")),
        how{Kind::kBatchGradient, attrs.Float("epsilon"), !attrs.Bool("is_training")} {}

  absl::Status operator()(Context& context, const Tensor& any_dy, const Tensor& any_x,
                          const Tensor& scale, const Tensor& mean, const Tensor& variance) const {
    if (any_dy.shape() != any_x.shape()) {
      return InvalidArgument("x and y_backprop must have the same shape, got ", any_x.shape(),
                             " and ", any_dy.shape());
    }
    ASSIGN_OR_RETURN(const Shape shape, ShapeOfImages(format, any_x));
    RETURN_IF_ERROR(CheckPerChannel(context, 2, 5, shape));
    ASSIGN_OR_RETURN(Tensor dscale, PerChannel(shape, 0));
    ASSIGN_OR_RETURN(Tensor doffset, PerChannel(shape, 0));
    Tensor result;
    const auto compute = [&](BatchPart part) -> absl::Status {
      ASSIGN_OR_RETURN(const Tensor x, format.ToWorking(context, part.Of(any_x)));
      ASSIGN_OR_RETURN(const Tensor dy, format.ToWorking(context, part.Of(any_dy)));
      ASSIGN_OR_RETURN(Tensor dx, context.Allocate(DataType::kFloat, x.shape()));
      ASSIGN_OR_RETURN(const Tensor part_dscale, PerChannel(shape, 0));
      ASSIGN_OR_RETURN(const Tensor part_doffset, PerChannel(shape, 0));
      if (x.num_elements() > 0) {
        RETURN_IF_ERROR(how.Run(context.pool(), x.shape(),
                                {{DNNL_ARG_SRC, x.data()},
                                 {DNNL_ARG_SCALE, scale.data()},
                                 {DNNL_ARG_MEAN, mean.data()},
                                 {DNNL_ARG_VARIANCE, variance.data()},
                                 {DNNL_ARG_DIFF_DST, dy.data()},
                                 {DNNL_ARG_DIFF_SRC, dx.data()},
                                 {DNNL_ARG_DIFF_SCALE, part_dscale.data()},
                                 {DNNL_ARG_DIFF_SHIFT, part_doffset.data()}}));
      }
      for (int64_t c = 0; c < Channels(shape); ++c) {
        dscale.mutable_data<float>()[c] += part_dscale.data<float>()[c];
        doffset.mutable_data<float>()[c] += part_doffset.data<float>()[c];
      }
      // In training, dx depends on those two sums over the whole batch.
      if (!how.moments_are_given && !part.is_whole()) return absl::OkStatus();
      ASSIGN_OR_RETURN(dx, format.FromWorking(context, dx, any_x.dtype()));
      return part.Store(std::move(dx), result);
    };
    RETURN_IF_ERROR(ForEachPart(any_x, compute));
    if (!result.has_value()) {
      ASSIGN_OR_RETURN(result, InputGradient(context, shape, dscale, doffset));
    }
    context.set_output(0, std::move(result));
    context.set_output(1, std::move(dscale));
    context.set_output(2, std::move(doffset));
    return SetUnusedOutputs(context, 3, {});
  }

  // With r = 1 / sqrt(variance + epsilon) and n samples of each channel, it is
  // scale * r * (dy - doffset / n - (x - mean) * r * dscale / n).
  absl::StatusOr<Tensor> InputGradient(Context& context, const Shape& shape, const Tensor& dscale,
                                       const Tensor& doffset) const {
    const int64_t channels = Channels(shape);
    const auto samples = static_cast<float>(Samples(shape));
    const float* const mean = context.input(3).data<float>();
    std::vector<float> factor(channels);
    std::vector<float> mean_dy(channels);
    std::vector<float> slope(channels);
    for (int64_t c = 0; c < channels; ++c) {
      const float r = 1 / std::sqrt(context.input(4).data<float>()[c] + how.epsilon);
      factor[c] = context.input(2).data<float>()[c] * r;
      mean_dy[c] = doffset.data<float>()[c] / samples;
      slope[c] = r * dscale.data<float>()[c] / samples;
    }
    const Tensor& any_x = context.input(1);
    Tensor result;
    const auto compute = [&](BatchPart part) -> absl::Status {
      ASSIGN_OR_RETURN(const Tensor x, format.ToWorking(context, part.Of(any_x)));
      ASSIGN_OR_RETURN(const Tensor dy, format.ToWorking(context, part.Of(context.input(0))));
      ASSIGN_OR_RETURN(Tensor dx, context.Allocate(DataType::kFloat, x.shape()));
      const double nanos = kNanosPerElement * static_cast<double>(channels);
      context.pool().ParallelFor(Samples(x.shape()), nanos, [&](int64_t begin, int64_t end) {
        for (int64_t first = begin * channels; first < end * channels; first += channels) {
          const float* const in = x.data<float>() + first;
          const float* const gradient = dy.data<float>() + first;
          float* const out = dx.mutable_data<float>() + first;
#pragma omp simd
          for (int64_t c = 0; c < channels; ++c) {
            out[c] = factor[c] * (gradient[c] - mean_dy[c] - (in[c] - mean[c]) * slope[c]);
          }
        }
      });
      ASSIGN_OR_RETURN(dx, format.FromWorking(context, dx, any_x.dtype()));
      return part.Store(std::move(dx), result);
    };
    RETURN_IF_ERROR(ForEachPart(any_x, compute));
    return result;
  }

  DataFormat format;
  Normalization how;
};

// Normalizes each example of a working `x` by its own moments. The op's inputs 1 and 2 are the
// scale and the offset.
absl::StatusOr<Tensor> NormalizeExamples(Context& context, const Normalization& how,
                                         const Tensor& x) {
  ASSIGN_OR_RETURN(const Tensor scale, ToWorkingType(context, context.input(1)));
  ASSIGN_OR_RETURN(const Tensor offset, ToWorkingType(context, context.input(2)));
  if (scale.num_elements() != Channels(x.shape()) || offset.num_elements() != Channels(x.shape())) {
    return InvalidArgument("want a scale and an offset for each of ", Channels(x.shape()),
                           " channels, got shapes ", scale.shape(), " and ", offset.shape());
  }
  ASSIGN_OR_RETURN(Tensor y, context.Allocate(DataType::kFloat, x.shape()));
  if (y.num_elements() == 0) return y;
  RETURN_IF_ERROR(how.Run(context.pool(), x.shape(),
                          {{DNNL_ARG_SRC, x.data()},
                           {DNNL_ARG_SCALE, scale.data()},
                           {DNNL_ARG_SHIFT, offset.data()},
                           {DNNL_ARG_DST, y.data()}}));
  return y;
}

struct LayerNorm {
  explicit LayerNorm(const Attrs& attrs) : how{Kind::kLayer, attrs.Float("epsilon")} {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& any_x) const {
    if (any_x.rank() == 0) return InvalidArgument("input must not be a scalar");
    ASSIGN_OR_RETURN(const Tensor x, ToWorkingType(context, any_x));
    const Shape rows = {Samples(x.shape()), Channels(x.shape())};
    ASSIGN_OR_RETURN(const Tensor y, NormalizeExamples(context, how, x.Reshaped(rows)));
    return CastTensor(y.Reshaped(x.shape()), any_x.dtype(), context.pool());
  }

  Normalization how;
};

struct InstanceNorm {
  explicit InstanceNorm(const Attrs& attrs)
      : how{Kind::kInstance, attrs.Float("epsilon")}, fused(attrs) {
    // The axes are the spatial ones, so they tell where the channels are.
    const std::vector<int64_t> axes = attrs.Ints("reduction_axes");
    if (std::find(axes.begin(), axes.end(), 1) == axes.end()) format = DataFormat("NCHW");
  }

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& any_x) const {
    RETURN_IF_ERROR(ShapeOfImages(format, any_x).status());
    ASSIGN_OR_RETURN(const Tensor x, format.ToWorking(context, any_x));
    ASSIGN_OR_RETURN(Tensor y, NormalizeExamples(context, how, x));
    RETURN_IF_ERROR(fused.Apply(context, {}, format, y));
    return format.FromWorking(context, y, any_x.dtype());
  }

  Normalization how;
  FusedOps fused;
  DataFormat format;
};

}  // namespace

void RegisterNormalizationOps(OpRegistry& ops) {
  for (const char* op : {"FusedBatchNorm", "_MklNativeFusedBatchNorm"}) {
    ops.Add<FusedBatchNorm>(op, Types<float>());
  }
  for (const char* op :
       {"FusedBatchNormV2", "FusedBatchNormV3", "_FusedBatchNormEx", "_MklNativeFusedBatchNormV2",
        "_MklNativeFusedBatchNormV3", "_MklNativeFusedBatchNormEx"}) {
    ops.Add<FusedBatchNorm>(op, {{"U", Types<float>()}});
  }
  for (const char* op : {"FusedBatchNormGrad", "_MklNativeFusedBatchNormGrad"}) {
    ops.Add<FusedBatchNormGrad>(op, Types<float>());
  }
  for (const char* op : {"FusedBatchNormGradV2", "FusedBatchNormGradV3",
                         "_MklNativeFusedBatchNormGradV2", "_MklNativeFusedBatchNormGradV3"}) {
    ops.Add<FusedBatchNormGrad>(op);
  }
  ops.Add<LayerNorm>("_MklLayerNorm");
  ops.Add<InstanceNorm>("_MklFusedInstanceNorm");
}

}  // namespace tensord
