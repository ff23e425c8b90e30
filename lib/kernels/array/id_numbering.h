// Finds the distinct ids of an embedding lookup, as Unique does.
#ifndef TENSORD_LIB_KERNELS_ARRAY_ID_NUMBERING_H_
#define TENSORD_LIB_KERNELS_ARRAY_ID_NUMBERING_H_

#include <cstdint>

#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"

namespace tensord {

// The distinct slices in order of appearance, and the int32 number of each slice among them.
struct Numbering {
  Tensor distinct;
  Tensor numbers;
};

// For a vector of int32 or int64.
absl::StatusOr<Numbering> NumberIds(const Tensor& ids);

// An empty hash table of uint32 for `count` keys. Its size is a power of two.
absl::StatusOr<Tensor> MakeSlots(int64_t count);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_ARRAY_ID_NUMBERING_H_
