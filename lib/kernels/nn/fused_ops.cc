#include "tensord/lib/kernels/nn/fused_ops.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "tensord/lib/kernels/nn/matmul.h"

namespace tensord {
namespace {

constexpr int kBatchNormArgs = 4;
constexpr double kNanosPerElement = 0.3;

int64_t LastDim(const Shape& shape) { return shape.rank() == 0 ? 1 : shape[shape.rank() - 1]; }

bool BroadcastsTo(const Shape& from, const Shape& to) {
  if (from.rank() > to.rank()) return false;
  return std::equal(from.dims().rbegin(), from.dims().rend(), to.dims().rbegin(),
                    [](int64_t small, int64_t large) { return small == 1 || small == large; });
}

template <typename Combine>
absl::Status CombineInPlace(ThreadPool& pool, const Tensor& operand, Combine combine,
                            Tensor& result) {
  if (!BroadcastsTo(operand.shape(), result.shape())) {
    return InvalidArgument("Incompatible shapes: ", result.shape(), " vs. ", operand.shape());
  }
  if (result.num_elements() == 0) return absl::OkStatus();
  const int64_t width = LastDim(result.shape());
  const bool repeats = LastDim(operand.shape()) == 1;
  const double nanos = kNanosPerElement * static_cast<double>(width);
  pool.ParallelFor(result.num_elements() / width, nanos, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin * width; first < end * width; first += width) {
      float* const row = result.mutable_data<float>() + first;
      const float* const other =
          operand.data<float>() + BroadcastSource(operand.shape(), result.shape(), first);
      if (repeats) {
        const float value = *other;
#pragma omp simd
        for (int64_t i = 0; i < width; ++i) row[i] = combine(row[i], value);
      } else {
#pragma omp simd
        for (int64_t i = 0; i < width; ++i) row[i] = combine(row[i], other[i]);
      }
    }
  });
  return absl::OkStatus();
}

absl::StatusOr<Tensor> ReadPerChannel(Context& context, const Tensor& arg, const Tensor& result) {
  if (arg.num_elements() != LastDim(result.shape()) || WorkingType(arg.dtype()) != result.dtype()) {
    return InvalidArgument("want a ", result.dtype(), " value for each of ",
                           LastDim(result.shape()), " channels, got ", arg.dtype(), " of shape ",
                           arg.shape());
  }
  return ToWorkingType(context, arg);
}

// Does the multiplication, and returns the bias that remains to be added.
absl::StatusOr<Tensor> ScaleForBatchNorm(Context& context, absl::Span<const Tensor> args,
                                         float epsilon, Tensor& result) {
  std::array<Tensor, kBatchNormArgs> vectors;
  for (int i = 0; i < kBatchNormArgs; ++i) {
    ASSIGN_OR_RETURN(vectors[i], ReadPerChannel(context, args[i], result));
  }
  const auto& [scale, offset, mean, variance] = vectors;
  ASSIGN_OR_RETURN(Tensor factors, context.Allocate(DataType::kFloat, {scale.num_elements()}));
  ASSIGN_OR_RETURN(Tensor bias, context.Allocate(DataType::kFloat, factors.shape()));
  for (int64_t i = 0; i < factors.num_elements(); ++i) {
    const float factor = scale.data<float>()[i] / std::sqrt(variance.data<float>()[i] + epsilon);
    factors.mutable_data<float>()[i] = factor;
    bias.mutable_data<float>()[i] = offset.data<float>()[i] - mean.data<float>()[i] * factor;
  }
  RETURN_IF_ERROR(CombineInPlace(context.pool(), factors, std::multiplies<>(), result));
  return bias;
}

void AddBias(ThreadPool& pool, const Tensor& bias, const Activation& activation, Tensor& result) {
  activation.AddBiasAndApply(result.mutable_data<float>(),
                             result.shape().Product(0, result.rank() - 1), bias.num_elements(),
                             bias.data<float>(), pool);
}

}  // namespace

FusedOps::FusedOps(const Attrs& attrs) {
  if (attrs.op() == "_MklNativeConv2DWithBias") {
    steps_.push_back(Step::kBiasAdd);
    ++num_args_;
  }
  if (!attrs.Has("fused_ops")) return;
  for (const std::string& name : attrs.Strings("fused_ops")) {
    if (activates_) {
      attrs.Reject(Unimplemented(name, " cannot be fused after an activation"));
    } else if (name == "FusedBatchNorm") {
      steps_.push_back(Step::kBatchNorm);
      num_args_ += kBatchNormArgs;
      epsilon_ = attrs.Float("epsilon");
    } else if (name == "BiasAdd" || name == "Add" || name == "Mul") {
      steps_.push_back(name == "BiasAdd" ? Step::kBiasAdd
                                         : (name == "Add" ? Step::kAdd : Step::kMul));
      ++num_args_;
    } else {
      const absl::StatusOr<Activation> named =
          Activation::Named(name, attrs.Float("leakyrelu_alpha"));
      attrs.Reject(named.status());
      activation_ = named.value_or(Activation());
      activates_ = true;
    }
  }
}

absl::Status FusedOps::Apply(Context& context, absl::Span<const Tensor> args, DataFormat format,
                             Tensor& result) const {
  if (empty()) return absl::OkStatus();
  if (result.dtype() != DataType::kFloat) return UnsupportedType(result.dtype());
  if (args.size() != num_args_) {
    return InvalidArgument("the fused ops take ", num_args_, " arguments, got ", args.size());
  }
  ThreadPool& pool = context.pool();
  // A bias is added late, so that the last one can share the activation's pass over the result.
  Tensor bias;
  for (const Step step : steps_) {
    if (bias.has_value()) AddBias(pool, std::exchange(bias, {}), Activation(), result);
    if (step == Step::kBiasAdd) {
      ASSIGN_OR_RETURN(bias, ReadPerChannel(context, args[0], result));
    } else if (step == Step::kBatchNorm) {
      ASSIGN_OR_RETURN(bias, ScaleForBatchNorm(context, args, epsilon_, result));
    } else {
      ASSIGN_OR_RETURN(const Tensor operand, format.ToWorking(context, args[0]));
      if (operand.dtype() != DataType::kFloat) return UnsupportedType(args[0].dtype());
      RETURN_IF_ERROR(step == Step::kAdd
                          ? CombineInPlace(pool, operand, std::plus<>(), result)
                          : CombineInPlace(pool, operand, std::multiplies<>(), result));
    }
    args.remove_prefix(step == Step::kBatchNorm ? kBatchNormArgs : 1);
  }
  if (bias.has_value()) {
    AddBias(pool, bias, activation_, result);
  } else {
    activation_.Apply(result.mutable_data<float>(), result.num_elements(), pool);
  }
  return absl::OkStatus();
}

}  // namespace tensord
