#include "tensord/lib/kernels/random/random_source.h"

#include <memory>

#include "absl/numeric/int128.h"
#include "tensord/lib/framework/resource_state.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/platform/random.h"

namespace tensord {
namespace {

constexpr int32_t kAnyAlgorithm = 3;
constexpr uint64_t kScramblingKey = 0x02461E293EC8F720;

Philox FromSeeds(uint64_t seed, uint64_t seed2) {
  if (seed == 0 && seed2 == 0) return {RandomId(), absl::MakeUint128(RandomId(), 0)};
  return {seed, absl::MakeUint128(seed2, 0)};
}

}  // namespace

absl::Status CheckAlgorithm(const Tensor& algorithm) {
  ASSIGN_OR_RETURN(const int64_t id, ReadScalar(algorithm, "alg"));
  if (id == kPhiloxAlgorithm || id == kAnyAlgorithm) return absl::OkStatus();
  return InvalidArgument("Unsupported algorithm id: ", id, "; only Philox (1) is known");
}

void StatefulSource::RegisterCodec() {
  RegisterResourceCodec<Position>(
      "random_stream",
      [](const std::shared_ptr<Position>& position) {
        ResourceState state;
        state.AddInt(static_cast<int64_t>(position->blocks_taken));
        return state;
      },
      [](StateReader& state) -> absl::StatusOr<std::shared_ptr<Position>> {
        auto position = std::make_shared<Position>();
        ASSIGN_OR_RETURN(position->blocks_taken, state.Int());
        return position;
      });
}

StatefulSource::StatefulSource(const Attrs& attrs)
    : start_(FromSeeds(attrs.Int("seed"), attrs.Int("seed2"))),
      position_(attrs, std::make_shared<Position>(),
                /*is_worth_keeping=*/attrs.Int("seed") != 0 || attrs.Int("seed2") != 0) {}

absl::StatusOr<Philox> StatefulSource::Take(absl::Span<const Tensor> /*inputs*/,
                                            uint64_t blocks) const {
  return start_.Skipped(position_.get().blocks_taken.fetch_add(blocks, std::memory_order_relaxed));
}

absl::StatusOr<Philox> SeedSource::Take(absl::Span<const Tensor> inputs, uint64_t /*blocks*/) {
  if (inputs[0].shape() != Shape{2}) {
    return InvalidArgument("seed must have shape [2], not ", inputs[0].shape());
  }
  if (!TypeSet(kIndexTypes).contains(inputs[0].dtype())) {
    return InvalidArgument("Invalid seed type: ", inputs[0].dtype());
  }
  const Integers seed(inputs[0]);
  const Philox::Block mixed = Philox(kScramblingKey, absl::MakeUint128(seed[1], seed[0])).Next();
  return Philox(JoinWords(mixed[1], mixed[0]), absl::MakeUint128(JoinWords(mixed[3], mixed[2]), 0));
}

absl::StatusOr<Philox> KeyCounterSource::Take(absl::Span<const Tensor> inputs,
                                              uint64_t /*blocks*/) {
  const Tensor& key = inputs[0];
  const Tensor& counter = inputs[1];
  RETURN_IF_ERROR(CheckAlgorithm(inputs[2]));
  if (key.shape() != Shape{1} || counter.rank() != 1 || counter.dim(0) < 2) {
    return InvalidArgument("want a key of shape [1] and a counter of two or more words, got ",
                           key.shape(), " and ", counter.shape());
  }
  const auto* const words = counter.data<uint64_t>();
  return Philox(key.scalar<uint64_t>(), absl::MakeUint128(words[1], words[0]));
}

}  // namespace tensord
