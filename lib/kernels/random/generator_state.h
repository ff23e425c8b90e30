#ifndef TENSORD_LIB_KERNELS_RANDOM_GENERATOR_STATE_H_
#define TENSORD_LIB_KERNELS_RANDOM_GENERATOR_STATE_H_

#include <cstdint>

#include "tensord/lib/framework/context.h"
#include "tensord/lib/kernels/random/philox.h"
#include "tensord/platform/status.h"

namespace tensord {

// The stream of a tf.random.Generator, which is then advanced past a stretch for this many values.
// An op's first inputs are the variable, which holds the counter and the key, and the algorithm.
absl::StatusOr<Philox> TakeFromGenerator(const Context& context, uint64_t values);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_RANDOM_GENERATOR_STATE_H_
