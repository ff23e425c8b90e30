// Where a random op gets its stream. Most ops come in a form for each of these three sources.
#ifndef TENSORD_LIB_KERNELS_RANDOM_RANDOM_SOURCE_H_
#define TENSORD_LIB_KERNELS_RANDOM_RANDOM_SOURCE_H_

#include <atomic>
#include <cstdint>
#include <string_view>

#include "absl/types/span.h"
#include "tensord/lib/framework/attrs.h"
#include "tensord/lib/framework/kernel_state.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/kernels/random/philox.h"
#include "tensord/platform/status.h"

namespace tensord {

// Stock sets this much of a stateful stream aside for each value, whatever it goes on to use.
inline constexpr uint64_t kReservedBlocksPerValue = 256;

// The value of an `alg` input or output.
inline constexpr int32_t kPhiloxAlgorithm = 1;

// OK for an `alg` input that asks for Philox, or leaves the choice to the device.
absl::Status CheckAlgorithm(const Tensor& algorithm);

// The attrs `seed` and `seed2` start a stream that goes on from run to run. If both are zero it
// starts at random. Thread-safe.
class StatefulSource {
 public:
  static constexpr int kNumInputs = 0;

  static void RegisterCodec();

  explicit StatefulSource(const Attrs& attrs);

  // A stream whose first `blocks` blocks no other call gets. `inputs` starts with the source's.
  absl::StatusOr<Philox> Take(absl::Span<const Tensor> inputs, uint64_t blocks) const;

 private:
  struct Position final : Resource {
    static constexpr std::string_view kTypeName = "RandomStream";

    std::atomic<uint64_t> blocks_taken = 0;  // Only a counter.
  };

  const Philox start_;
  const KernelState<Position> position_;
};

// The input `seed`, two integers that are scrambled to a key and a counter.
struct SeedSource {
  static constexpr int kNumInputs = 1;

  explicit SeedSource(const Attrs& /*attrs*/) {}
  static absl::StatusOr<Philox> Take(absl::Span<const Tensor> inputs, uint64_t blocks);
};

// The inputs `key`, `counter` and `alg`.
struct KeyCounterSource {
  static constexpr int kNumInputs = 3;

  explicit KeyCounterSource(const Attrs& /*attrs*/) {}
  static absl::StatusOr<Philox> Take(absl::Span<const Tensor> inputs, uint64_t blocks);
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_RANDOM_RANDOM_SOURCE_H_
