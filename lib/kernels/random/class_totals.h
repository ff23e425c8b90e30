#ifndef TENSORD_LIB_KERNELS_RANDOM_CLASS_TOTALS_H_
#define TENSORD_LIB_KERNELS_RANDOM_CLASS_TOTALS_H_

#include <cstdint>

#include "absl/types/span.h"

namespace tensord {

// Turns logits into the running totals of their unnormalized probabilities. A logit that is not
// finite has none.
void AccumulateLogits(absl::Span<double> values);

// How many of the totals are at most `target`. It has no branch that depends on them, since one
// would be guessed wrong half the time.
inline int64_t FindClass(absl::Span<const double> totals, double target) {
  const double* first = totals.data();
  for (size_t size = totals.size(); size > 1; size -= size / 2) {
    first += static_cast<size_t>(first[size / 2 - 1] <= target) * (size / 2);
  }
  return first - totals.data() + (*first <= target ? 1 : 0);
}

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_RANDOM_CLASS_TOTALS_H_
