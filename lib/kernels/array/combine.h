#ifndef TENSORD_LIB_KERNELS_ARRAY_COMBINE_H_
#define TENSORD_LIB_KERNELS_ARRAY_COMBINE_H_

#include <cstdint>

#include "tensord/lib/framework/types.h"
#include "tensord/platform/status.h"

namespace tensord {

// How an update meets the element that it lands on.
enum class Combination { kAdd, kSubtract, kMinimum, kMaximum };

// Combines `count` elements of `updates` into those of `target`.
using Combiner = void (*)(const char* updates, char* target, int64_t count);

// Integers wrap around. Fails for a type that lacks the operation.
absl::StatusOr<Combiner> FindCombiner(Combination combination, DataType dtype);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_COMBINE_H_
