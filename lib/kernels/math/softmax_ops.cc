#include "tensord/lib/kernels/math/softmax_ops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/broadcast.h"
#include "tensord/lib/kernels/math/compute_type.h"
#include "tensord/lib/kernels/math/float_simd.h"
#include "tensord/lib/kernels/math/in_batches.h"

namespace tensord {
namespace {

constexpr double kNanosPerRow = 20;
constexpr double kNanosPerLogit = 0.6;

// Each of these computes one row of `size` > 0 classes.

ExpSum<float> SoftmaxRow(const float* logits, int64_t size, float* out) {
  return FloatSimd::Get().softmax(logits, size, out);
}

ExpSum<double> SoftmaxRow(const double* logits, int64_t size, double* out) {
  ExpSum<double> total = {*std::max_element(logits, logits + size), 0};
  for (int64_t i = 0; i < size; ++i) {
    out[i] = std::exp(logits[i] - total.max);
    total.sum += out[i];
  }
  for (int64_t i = 0; i < size; ++i) out[i] /= total.sum;
  return total;
}

template <typename T>
void LogSoftmaxRow(const T* logits, int64_t size, T* out) {
  const ExpSum<T> total = SoftmaxRow(logits, size, out);
  const T log_sum = std::log(total.sum);
#pragma omp simd
  for (int64_t i = 0; i < size; ++i) out[i] = logits[i] - total.max - log_sum;
}

template <typename T>
T CrossEntropyRow(const T* logits, const T* labels, int64_t size, T* gradient) {
  const ExpSum<T> total = SoftmaxRow(logits, size, gradient);
  const T log_sum = std::log(total.sum);
  T loss = 0;
#pragma omp simd reduction(+ : loss)
  for (int64_t i = 0; i < size; ++i) {
    loss += labels[i] * (log_sum - (logits[i] - total.max));
    gradient[i] -= labels[i];
  }
  return loss;
}

template <typename T>
T SparseCrossEntropyRow(const T* logits, int64_t label, int64_t size, T* gradient) {
  const T logit = logits[label];  // Read first: `gradient` may be `logits`.
  const ExpSum<T> total = SoftmaxRow(logits, size, gradient);
  gradient[label] -= 1;
  return std::log(total.sum) - (logit - total.max);
}

// Calls `visit(T(), row, offset of the row)` for each row of classes, with the element type T.
template <typename Visitor>
void ForEachRow(const Tensor& logits, ThreadPool& pool, Visitor visit) {
  if (logits.num_elements() == 0) return;
  const int64_t classes = logits.dim(logits.rank() - 1);
  const bool is_float = logits.dtype() == DataType::kFloat;
  const double nanos = kNanosPerRow + kNanosPerLogit * static_cast<double>(classes);
  pool.ParallelFor(logits.num_elements() / classes, nanos, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      is_float ? visit(float{}, row, row * classes) : visit(double{}, row, row * classes);
    }
  });
}

struct Softmax {
  explicit Softmax(const Attrs& attrs) : is_log(attrs.op() == "LogSoftmax") {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& logits) const {
    if (logits.rank() == 0) return InvalidArgument("logits must have >= 1 dimension, got []");
    const int64_t classes = logits.dim(logits.rank() - 1);
    ASSIGN_OR_RETURN(Tensor result,
                     is_log ? context.Allocate(logits.dtype(), logits.shape())
                            : context.ReuseOrAllocate({0}, logits.dtype(), logits.shape()));
    ForEachRow(logits, context.pool(), [&](auto zero, int64_t /*row*/, int64_t offset) {
      using T = decltype(zero);
      if (is_log) {
        LogSoftmaxRow(logits.data<T>() + offset, classes, result.mutable_data<T>() + offset);
      } else {
        SoftmaxRow(logits.data<T>() + offset, classes, result.mutable_data<T>() + offset);
      }
    });
    return result;
  }

  bool is_log;
};

struct CrossEntropy {
  static BatchAxes Batch(const Context& context) {
    return {2, context.input(0).rank() == context.input(1).rank() ? 1 : 0};
  }

  absl::Status operator()(Context& context, const Tensor& features, const Tensor& targets) const {
    ASSIGN_OR_RETURN(const Shape shape, BroadcastShapes(features.shape(), targets.shape()));
    if (shape.rank() != 2) {
      return InvalidArgument("logits and labels must be 2-dimensional, or broadcast to that, got ",
                             features.shape(), " and ", targets.shape());
    }
    const auto stretched = [&](const Tensor& input) -> absl::StatusOr<Tensor> {
      if (input.shape() == shape) return input;
      return BroadcastTensor(input, shape, context.pool());
    };
    ASSIGN_OR_RETURN(const Tensor logits, stretched(features));
    ASSIGN_OR_RETURN(const Tensor labels, stretched(targets));
    ASSIGN_OR_RETURN(Tensor loss, Tensor::Zeros(logits.dtype(), Shape{shape[0]}));
    ASSIGN_OR_RETURN(Tensor gradient, context.Allocate(logits.dtype(), shape));
    ForEachRow(logits, context.pool(), [&](auto zero, int64_t row, int64_t offset) {
      using T = decltype(zero);
      loss.mutable_data<T>()[row] =
          CrossEntropyRow(logits.data<T>() + offset, labels.data<T>() + offset, shape[1],
                          gradient.mutable_data<T>() + offset);
    });
    context.set_output(0, std::move(loss));
    context.set_output(1, std::move(gradient));
    return absl::OkStatus();
  }
};

struct SparseCrossEntropy {
  absl::Status operator()(Context& context, const Tensor& logits, const Tensor& targets) const {
    if (logits.rank() != 2 || targets.rank() != 1 || targets.dim(0) != logits.dim(0)) {
      return InvalidArgument(
          "logits must be 2-D and labels must be 1-D, and they must have the same first dimension, "
          "got ",
          logits.shape(), " and ", targets.shape());
    }
    const int64_t classes = logits.dim(1);
    if (classes == 0)
      return InvalidArgument("Must have at least one class, but got logits shape ", logits.shape());
    const Integers labels(targets);
    for (int64_t row = 0; row < labels.size(); ++row) {
      if (InRange(labels[row], classes)) continue;
      return InvalidArgument("Received a label value of ", labels[row],
                             " which is outside the valid range of [0, ", classes, ").");
    }
    ASSIGN_OR_RETURN(Tensor loss, context.Allocate(logits.dtype(), targets.shape()));
    ASSIGN_OR_RETURN(Tensor gradient, context.ReuseOrAllocate({0}, logits.dtype(), logits.shape()));
    ForEachRow(logits, context.pool(), [&](auto zero, int64_t row, int64_t offset) {
      using T = decltype(zero);
      loss.mutable_data<T>()[row] = SparseCrossEntropyRow(
          logits.data<T>() + offset, labels[row], classes, gradient.mutable_data<T>() + offset);
    });
    context.set_output(0, std::move(loss));
    context.set_output(1, std::move(gradient));
    return absl::OkStatus();
  }
};

}  // namespace

void RegisterSoftmaxOps(OpRegistry& ops) {
  using AnySoftmax = InBatches<Widened<Softmax>, AllButLastAxes<1>>;
  ops.Add<AnySoftmax>("Softmax")
      .Add<AnySoftmax>("_MklSoftmax")
      .Add<AnySoftmax>("LogSoftmax")
      .Add<InBatches<Widened<CrossEntropy, 2>, CrossEntropy::Batch>>(
          "SoftmaxCrossEntropyWithLogits")
      .Add<InBatches<Widened<SparseCrossEntropy, 2>, FirstAxis<2>>>(
          "SparseSoftmaxCrossEntropyWithLogits");
}

}  // namespace tensord
