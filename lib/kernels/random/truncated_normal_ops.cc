#include "tensord/lib/kernels/random/truncated_normal_ops.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/lib/kernels/math/compute_type.h"
#include "tensord/lib/kernels/random/distributions.h"
#include "tensord/lib/kernels/random/parameter_batch.h"
#include "tensord/lib/kernels/random/random_source.h"
#include "tensord/lib/kernels/random/variates.h"

namespace tensord {
namespace {

constexpr int kNumParameters = 4;
constexpr int kMaxRejections = 1000;

// Robert's rejection sampler (1995), which picks its proposals to suit the bounds.
template <typename T>
class TruncatedNormal {
 public:
  // From element `index` of the mean, the deviation, and the bounds; or from their only element.
  static absl::StatusOr<TruncatedNormal> Read(absl::Span<const Tensor> parameters, int64_t index) {
    std::array<T, kNumParameters> values;
    for (int i = 0; i < kNumParameters; ++i) {
      values[i] = parameters[i].data<T>()[parameters[i].num_elements() == 1 ? 0 : index];
    }
    auto [mean, deviation, low, high] = values;
    if (!(deviation > 0 && low < high && (std::isfinite(low) || std::isfinite(high)))) {
      return InvalidArgument("Invalid parameters: want stddev > 0 and minval < maxval, with one ",
                             "bound finite, got ", deviation, ", ", low, " and ", high);
    }
    // Mirrored, a tail always lies above the mean.
    if (std::isinf(low) || high < mean) return TruncatedNormal(mean, -deviation, high, low);
    return TruncatedNormal(mean, deviation, low, high);
  }

  // Sets `count` elements that lie `stride` apart.
  absl::Status Fill(Philox& philox, int64_t count, int64_t stride, T* out) const {
    int rejections = 0;
    for (int64_t i = 0; i < count;) {
      for (const Proposal& proposal : Propose(philox)) {
        if (i == count) break;
        if (proposal.is_accepted) {
          out[stride * i++] = proposal.z * scale_ + mean_;
          rejections = 0;
        } else if (++rejections >= kMaxRejections) {
          return Internal("The truncated normal's sampler failed to accept a sample between ", low_,
                          " and ", high_, " deviations from the mean");
        }
      }
    }
    return absl::OkStatus();
  }

 private:
  enum class Method { kNormal, kUniform, kExponential };
  struct Proposal {
    T z;
    bool is_accepted;
  };
  using Proposals = absl::InlinedVector<Proposal, kPerBlock<T>>;

  TruncatedNormal(T mean, T scale, T near, T far)
      : mean_(mean), scale_(scale), low_((near - mean) / scale), high_((far - mean) / scale) {
    constexpr auto kWide = static_cast<T>(1.3);
    const T root = std::sqrt(low_ * low_ + 4);
    rate_ = (low_ + root) / 2;
    if ((low_ < -kWide && high_ >= 0) || (high_ > kWide && low_ <= 0)) {
      method_ = Method::kNormal;
    } else if (high_ - low_ < std::exp(T(0.5) + low_ * (low_ - root) / 4) / rate_) {
      method_ = Method::kUniform;
    }
  }

  Proposals Propose(Philox& philox) const {
    Proposals proposals;
    const Philox::Block block = philox.Next();
    if (method_ == Method::kNormal) {
      for (const T z : Normals<T>(block.data())) proposals.push_back({z, low_ <= z && z <= high_});
      return proposals;
    }
    const auto u = Uniforms<T>(block.data());
    if (method_ == Method::kUniform) {
      const auto heights = Uniforms<T>(philox.Next().data());
      const T peak = std::max<T>(low_, 0);
      for (int i = 0; i < u.size(); ++i) {
        const T z = u[i] * (high_ - low_) + low_;
        proposals.push_back({z, heights[i] <= std::exp((peak * peak - z * z) / 2)});
      }
      return proposals;
    }
    for (int i = 0; i < u.size(); i += 2) {
      const T z = low_ - std::log(u[i]) / rate_;
      const T gap = low_ < rate_ ? rate_ - z : low_ - rate_;
      proposals.push_back({z, z < high_ && u[i + 1] <= std::exp(-gap * gap / 2)});
    }
    return proposals;
  }

  T mean_;
  T scale_;
  T low_;  // Like the next, in deviations from the mean.
  T high_;
  T rate_;  // Of the best exponential proposal.
  Method method_ = Method::kExponential;
};

// Where each distribution's samples go: `each` of them, or fewer at the end of the tensor.
struct Runs {
  int64_t count;
  int64_t each;
  bool are_interleaved;
};

// One stream serves all, so the samples are stock's when it runs the op on one thread.
absl::StatusOr<Tensor> Sample(Context& context, Philox philox, absl::Span<const Tensor> parameters,
                              Runs runs, Tensor samples) {
  RETURN_IF_ERROR(VisitType(kFullFloatTypes, samples.dtype(), [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    for (int64_t i = 0; i < runs.count && runs.each > 0; ++i) {
      ASSIGN_OR_RETURN(const auto distribution, TruncatedNormal<T>::Read(parameters, i));
      const int64_t count = std::min(runs.each, samples.num_elements() - i * runs.each);
      T* const first = samples.mutable_data<T>() + (runs.are_interleaved ? i : i * runs.each);
      RETURN_IF_ERROR(
          distribution.Fill(philox, count, runs.are_interleaved ? runs.count : 1, first));
    }
    return absl::OkStatus();
  }));
  return CastTensor(samples, context.inputs().back().dtype(), context.pool());
}

// A parameter is a scalar, or has a value for each index of the first axis.
struct ParameterizedTruncatedNormal {
  explicit ParameterizedTruncatedNormal(const Attrs& attrs) : source(attrs) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& dims,
                                    const Tensor& means) const {
    ASSIGN_OR_RETURN(Tensor samples, AllocateFromDims(dims, ComputeType(means.dtype())));
    if (samples.rank() == 0) return InvalidArgument("Shape tensor must not be empty");
    Runs runs = {samples.dim(0), samples.shape().Product(1, samples.rank()), false};
    std::vector<Tensor> parameters;
    for (const Tensor& input : context.inputs().last(kNumParameters)) {
      if (input.rank() > 1 || (input.num_elements() != 1 && input.dim(0) != runs.count)) {
        return InvalidArgument("A parameter should be a scalar, or a vector of length 1 or ",
                               runs.count, ", got shape ", input.shape());
      }
      ASSIGN_OR_RETURN(parameters.emplace_back(),
                       CastTensor(input, samples.dtype(), context.pool()));
    }
    if (parameters[0].num_elements() == 1 && parameters[1].num_elements() == 1 &&
        parameters[2].rank() == 0 && parameters[3].rank() == 0) {
      constexpr int64_t kRun = 100;  // Each starts on a fresh block, as in stock.
      runs = {(samples.num_elements() + kRun - 1) / kRun, kRun, false};
    }
    const uint64_t blocks =
        uint64_t{kMaxRejections / 2} * runs.count * (static_cast<uint64_t>(runs.each) + 3);
    ASSIGN_OR_RETURN(const Philox philox, source.Take({}, blocks));
    return Sample(context, philox, parameters, runs, std::move(samples));
  }

  StatefulSource source;
};

struct StatelessTruncatedNormal {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& dims) const {
    const absl::Span<const Tensor> parameters = context.inputs().last(kNumParameters);
    ASSIGN_OR_RETURN(ParameterBatch batch,
                     ParameterBatch::Read(context.pool(), dims, ParameterBatch::Dims::kWhole,
                                          parameters, ComputeType(parameters[0].dtype())));
    ASSIGN_OR_RETURN(const Philox philox, SeedSource::Take(context.inputs().subspan(1), 0));
    const Runs runs = {batch.size(), batch.samples_each(), true};
    return Sample(context, philox, batch.parameters, runs, std::move(batch.samples));
  }
};

}  // namespace

void RegisterTruncatedNormalOps(OpRegistry& ops) {
  ops.Add<ParameterizedTruncatedNormal>("ParameterizedTruncatedNormal")
      .Add<StatelessTruncatedNormal>("StatelessParameterizedTruncatedNormal");
}

}  // namespace tensord
