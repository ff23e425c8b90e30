#include "tensord/lib/kernels/random/generator_ops.h"

#include <cstdint>

#include "absl/numeric/int128.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/random/distributions.h"
#include "tensord/lib/kernels/random/generator_state.h"
#include "tensord/platform/random.h"

namespace tensord {
namespace {

// With an output, the state as it was.
struct Skip {
  absl::Status operator()(Context& context) const {
    const Tensor& delta = context.input(2);
    RETURN_IF_ERROR(CheckScalar(delta, "delta"));
    ASSIGN_OR_RETURN(const Philox philox, TakeFromGenerator(context, delta.scalar<uint64_t>()));
    if (context.num_outputs() == 0) return absl::OkStatus();
    context.set_output(
        0, Tensor::Vector<int64_t>({static_cast<int64_t>(absl::Uint128Low64(philox.counter())),
                                    static_cast<int64_t>(absl::Uint128High64(philox.counter())),
                                    static_cast<int64_t>(philox.key())}));
    return absl::OkStatus();
  }
};

template <auto kFill>
struct Generate {
  explicit Generate(const Attrs& attrs) : dtype(attrs.Type("dtype")) {}

  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(Tensor out, AllocateFromDims(context.input(2), dtype));
    ASSIGN_OR_RETURN(const Philox philox, TakeFromGenerator(context, out.num_elements()));
    RETURN_IF_ERROR(kFill(context.pool(), philox, out));
    return out;
  }

  DataType dtype;
};

struct GenerateIntegers {
  absl::StatusOr<Tensor> operator()(Context& context) const {
    const Tensor& minval = context.input(3);
    ASSIGN_OR_RETURN(Tensor out, AllocateFromDims(context.input(2), minval.dtype()));
    ASSIGN_OR_RETURN(const Philox philox, TakeFromGenerator(context, out.num_elements()));
    RETURN_IF_ERROR(FillBetween(context.pool(), philox, minval, context.input(4), out));
    return out;
  }
};

struct NonDeterministicInts {
  explicit NonDeterministicInts(const Attrs& attrs) : dtype(attrs.Type("dtype")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& dims) const {
    ASSIGN_OR_RETURN(Tensor out, AllocateFromDims(dims, dtype));
    const Philox philox(RandomId(), absl::MakeUint128(RandomId(), RandomId()));
    RETURN_IF_ERROR(FillBits(context.pool(), philox, out));
    return out;
  }

  DataType dtype;
};

}  // namespace

void RegisterGeneratorOps(OpRegistry& ops) {
  const OpRegistry::TypeConstraint shape = {"shape_dtype", kIndexTypes};
  const OpRegistry::TypeConstraint floats = {"dtype", kFloatTypes};
  const OpRegistry::TypeConstraint bits = {"dtype", kIndexTypes | Types<uint32_t, uint64_t>()};
  ops.Add<Skip>("RngSkip")
      .Add<Skip>("RngReadAndSkip")
      .Add<Generate<FillUniform>>("StatefulUniform", {shape, floats})
      .Add<Generate<FillNormal>>("StatefulStandardNormalV2", {shape, floats})
      .Add<Generate<FillTruncatedNormal>>("StatefulTruncatedNormal", {shape, floats})
      .Add<Generate<FillBits>>("StatefulUniformFullInt", {shape, bits})
      .Add<GenerateIntegers>("StatefulUniformInt", {shape, bits})
      .Add<NonDeterministicInts>("NonDeterministicInts", {shape, bits});
}

}  // namespace tensord
