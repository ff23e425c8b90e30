// Where the indices of a whole tensor lie. The checks are faster than a loop that may stop at each.
#ifndef TENSORD_LIB_KERNELS_ARRAY_INDEX_RANGE_H_
#define TENSORD_LIB_KERNELS_ARRAY_INDEX_RANGE_H_

#include <cstdint>

#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/platform/status.h"

namespace tensord {

// Whether each integer is in [0, limit), for a limit that is not negative.
bool AllInRange(const Tensor& indices, int64_t limit);

// The same, with a gather's error for the first that is not.
absl::Status CheckIndices(const Tensor& indices, int64_t limit);

// Where the first of the sorted integers is that is at least `value`.
int64_t LowerBound(Integers sorted, int64_t value);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_INDEX_RANGE_H_
