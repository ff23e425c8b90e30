#include "tensord/lib/kernels/random/generator_state.h"

#include "absl/numeric/int128.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/random/random_source.h"
#include "tensord/lib/kernels/state/variable_access.h"

namespace tensord {
namespace {

constexpr int kThreeFryAlgorithm = 2;
constexpr int kStateWords = 3;

}  // namespace

absl::StatusOr<Philox> TakeFromGenerator(const Context& context, uint64_t values) {
  if (ReadScalar(context.input(1), "alg").value_or(0) == kThreeFryAlgorithm) {
    return Unimplemented("Non-XLA devices don't support the ThreeFry algorithm");
  }
  RETURN_IF_ERROR(CheckAlgorithm(context.input(1)));
  ASSIGN_OR_RETURN(const VariableRef variable, FindVariable(context, context.input(0)));
  if (variable->dtype() != DataType::kInt64) {
    return InvalidArgument("dtype of RNG state variable must be int64, not ", variable->dtype());
  }
  const WriteLocks lock({variable});
  Tensor& state = variable->value();
  if (!state.has_value()) return variable->Uninitialized();
  if (state.rank() != 1) {
    return InvalidArgument("RNG state must have one and only one dimension, not ", state.rank());
  }
  if (state.dim(0) < kStateWords) {
    return InvalidArgument("For the Philox algorithm, the size of state must be at least ",
                           kStateWords, "; got ", state.dim(0));
  }
  RETURN_IF_ERROR(MakeSoleOwner(*variable));
  auto* const words = state.mutable_data<uint64_t>();
  const Philox philox(words[2], absl::MakeUint128(words[1], words[0]));
  const absl::uint128 next = philox.Skipped(values * kReservedBlocksPerValue).counter();
  words[0] = absl::Uint128Low64(next);
  words[1] = absl::Uint128High64(next);
  return philox;
}

}  // namespace tensord
