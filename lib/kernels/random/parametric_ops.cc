#include "tensord/lib/kernels/random/parametric_ops.h"

#include <cmath>
#include <cstdint>
#include <limits>

#include "absl/functional/function_ref.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/lib/kernels/random/generator_state.h"
#include "tensord/lib/kernels/random/parameter_batch.h"
#include "tensord/lib/kernels/random/random_source.h"
#include "tensord/lib/kernels/random/rejection_samplers.h"

namespace tensord {
namespace {

using Dims = ParameterBatch::Dims;

constexpr double kNanosPerSample = 150;

// Sets each sample to `draw(distribution, position)`. Positions in the stream count all the samples
// of one distribution before those of the next.
absl::StatusOr<Tensor> DrawAll(ThreadPool& pool, ParameterBatch& batch, DataType dtype,
                               absl::FunctionRef<double(int64_t, uint64_t)> draw) {
  auto* const samples = batch.samples.mutable_data<double>();
  const int64_t each = batch.samples_each();
  pool.ParallelFor(batch.samples.num_elements(), kNanosPerSample, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t distribution = i % batch.size();
      samples[i] = draw(distribution, distribution * each + i / batch.size());
    }
  });
  return CastTensor(batch.samples, dtype, pool);
}

// The largest double that converts to a finite number of this type.
double LargestOf(DataType dtype) {
  switch (dtype) {
    case DataType::kHalf:
      return 65504;
    case DataType::kFloat:
      return std::numeric_limits<float>::max();
    case DataType::kInt32:
      return std::numeric_limits<int32_t>::max();
    case DataType::kInt64:
      return std::nextafter(0x1p63, 0);
    default:
      return std::numeric_limits<double>::max();
  }
}

double Gamma(const Philox& philox, double alpha, DataType /*dtype*/) {
  return SampleGamma(philox, alpha);
}

double Poisson(const Philox& philox, double rate, DataType dtype) {
  const double sample = SamplePoisson(philox, rate, LargestOf(dtype));
  return std::isfinite(sample) || !TypeSet(kIndexTypes).contains(dtype) ? sample : 0;
}

// The inputs are the shape, the source's, and the parameter.
template <typename Source, auto kDraw>
struct OneParameter {
  explicit OneParameter(const Attrs& attrs)
      : source(attrs), dtype(attrs.Type(attrs.Has("dtype") ? "dtype" : "T")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& dims) const {
    const Dims meaning = Source::kNumInputs == 0 ? Dims::kLeading : Dims::kWhole;
    ASSIGN_OR_RETURN(ParameterBatch batch,
                     ParameterBatch::Read(context.pool(), dims, meaning, context.inputs().last(1),
                                          DataType::kDouble));
    ASSIGN_OR_RETURN(const Philox philox,
                     source.Take(context.inputs().subspan(1),
                                 batch.samples.num_elements() * kReservedBlocksPerValue));
    const auto* const parameter = batch.parameters[0].data<double>();
    return DrawAll(context.pool(), batch, dtype, [&](int64_t distribution, uint64_t position) {
      return kDraw(philox.Skipped(position * kReservedBlocksPerValue), parameter[distribution],
                   dtype);
    });
  }

  Source source;
  DataType dtype;
};

class Binomial {
 public:
  explicit Binomial(const Attrs& attrs)
      : is_stateless_(attrs.op() == "StatelessRandomBinomial"),
        parameter_type_(attrs.Type("T")),
        dtype_(attrs.Type("dtype")) {}

  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(
        ParameterBatch batch,
        ParameterBatch::Read(context.pool(), context.input(is_stateless_ ? 0 : 2), Dims::kWhole,
                             context.inputs().last(2), DataType::kDouble));
    const uint64_t reserved = uint64_t{50} * batch.size() * (batch.samples_each() + 3);
    ASSIGN_OR_RETURN(const Philox philox, is_stateless_
                                              ? SeedSource::Take(context.inputs().subspan(1), 0)
                                              : TakeFromGenerator(context, reserved));
    const auto* const counts = batch.parameters[0].data<double>();
    const auto* const probabilities = batch.parameters[1].data<double>();
    return DrawAll(context.pool(), batch, dtype_, [&](int64_t i, uint64_t position) {
      return Draw(philox, position, counts[i], probabilities[i]);
    });
  }

 private:
  double Draw(const Philox& philox, uint64_t position, double count, double p) const {
    constexpr uint64_t kBlocksPerSmallSample = 42;
    if (count <= 0 || p <= 0) return 0;
    if (p >= 1) return count;
    if (!std::isfinite(count * p)) return count * p;
    const double rarer = p <= 0.5 ? p : 1 - p;
    const double rare_events =
        Rounded(count * rarer) >= 10
            ? SampleLargeBinomial(philox.Skipped(position * kReservedBlocksPerValue), count, rarer)
            : SampleSmallBinomial(philox.Skipped(position * kBlocksPerSmallSample), count, rarer);
    return p <= 0.5 ? rare_events : count - rare_events;
  }

  // Stock picks its method by a mean in the parameters' own precision.
  double Rounded(double mean) const {
    if (parameter_type_ == DataType::kDouble) return mean;
    const auto single = static_cast<float>(mean);
    return parameter_type_ == DataType::kHalf ? static_cast<float>(Half(single)) : single;
  }

  bool is_stateless_;
  DataType parameter_type_;
  DataType dtype_;
};

}  // namespace

void RegisterParametricOps(OpRegistry& ops) {
  ops.Add<OneParameter<StatefulSource, Gamma>>("RandomGamma")
      .Add<OneParameter<SeedSource, Gamma>>("StatelessRandomGammaV2")
      .Add<OneParameter<KeyCounterSource, Gamma>>("StatelessRandomGammaV3")
      .Add<OneParameter<StatefulSource, Poisson>>("RandomPoissonV2")
      .Add<OneParameter<SeedSource, Poisson>>("StatelessRandomPoisson")
      .Add<Binomial>("StatefulRandomBinomial")
      .Add<Binomial>("StatelessRandomBinomial");
}

}  // namespace tensord
