#include "tensord/lib/kernels/random/distribution_ops.h"

#include <cstdint>

#include "absl/numeric/int128.h"
#include "tensord/lib/kernels/random/distributions.h"
#include "tensord/lib/kernels/random/random_source.h"

namespace tensord {
namespace {

template <typename Source>
absl::StatusOr<Philox> StreamFor(const Tensor& out, const Source& source, const Context& context) {
  return source.Take(context.inputs().subspan(1), out.num_elements() * kReservedBlocksPerValue);
}

template <typename Source, auto kFill>
struct Random {
  explicit Random(const Attrs& attrs) : source(attrs), dtype(attrs.Type("dtype")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& dims) const {
    ASSIGN_OR_RETURN(Tensor out, AllocateFromDims(dims, dtype));
    ASSIGN_OR_RETURN(const Philox philox, StreamFor(out, source, context));
    RETURN_IF_ERROR(kFill(context.pool(), philox, out));
    return out;
  }

  Source source;
  DataType dtype;
};

template <typename Source>
struct RandomIntegers {
  explicit RandomIntegers(const Attrs& attrs) : source(attrs) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& dims) const {
    const Tensor& minval = context.input(1 + Source::kNumInputs);
    const Tensor& maxval = context.input(2 + Source::kNumInputs);
    ASSIGN_OR_RETURN(Tensor out, AllocateFromDims(dims, minval.dtype()));
    ASSIGN_OR_RETURN(const Philox philox, StreamFor(out, source, context));
    RETURN_IF_ERROR(FillBetween(context.pool(), philox, minval, maxval, out));
    return out;
  }

  Source source;
};

struct GetAlgorithm {
  absl::StatusOr<Tensor> operator()(Context& /*context*/) const {
    return Tensor::Scalar(kPhiloxAlgorithm);
  }
};

// With a third output, the algorithm too.
struct GetKeyCounter {
  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(const Philox philox, SeedSource::Take(context.inputs(), 0));
    context.set_output(0, Tensor::Vector<uint64_t>({philox.key()}));
    context.set_output(1, Tensor::Vector<uint64_t>({absl::Uint128Low64(philox.counter()),
                                                    absl::Uint128High64(philox.counter())}));
    if (context.num_outputs() > 2) context.set_output(2, Tensor::Scalar(kPhiloxAlgorithm));
    return absl::OkStatus();
  }
};

}  // namespace

void RegisterDistributionOps(OpRegistry& ops) {
  StatefulSource::RegisterCodec();
  ops.Add<Random<StatefulSource, FillUniform>>("RandomUniform");
  ops.Add<Random<StatefulSource, FillNormal>>("RandomStandardNormal");
  ops.Add<Random<StatefulSource, FillTruncatedNormal>>("TruncatedNormal");
  ops.Add<RandomIntegers<StatefulSource>>("RandomUniformInt");

  ops.Add<Random<SeedSource, FillUniform>>("StatelessRandomUniform");
  ops.Add<Random<SeedSource, FillNormal>>("StatelessRandomNormal");
  ops.Add<Random<SeedSource, FillTruncatedNormal>>("StatelessTruncatedNormal");
  ops.Add<Random<SeedSource, FillBits>>("StatelessRandomUniformFullInt");
  ops.Add<RandomIntegers<SeedSource>>("StatelessRandomUniformInt");

  ops.Add<Random<KeyCounterSource, FillUniform>>("StatelessRandomUniformV2");
  ops.Add<Random<KeyCounterSource, FillNormal>>("StatelessRandomNormalV2");
  ops.Add<Random<KeyCounterSource, FillTruncatedNormal>>("StatelessTruncatedNormalV2");
  ops.Add<Random<KeyCounterSource, FillBits>>("StatelessRandomUniformFullIntV2");
  ops.Add<RandomIntegers<KeyCounterSource>>("StatelessRandomUniformIntV2");

  ops.Add<GetAlgorithm>("StatelessRandomGetAlg");
  ops.Add<GetKeyCounter>("StatelessRandomGetKeyCounter");
  ops.Add<GetKeyCounter>("StatelessRandomGetKeyCounterAlg");
}

}  // namespace tensord
