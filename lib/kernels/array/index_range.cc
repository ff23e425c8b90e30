#include "tensord/lib/kernels/array/index_range.h"

#include <algorithm>
#include <limits>
#include <type_traits>

namespace tensord {
namespace {

// An index is out of range if it is negative, or its distance to the last is. Without a comparison,
// the loop needs only the vector instructions that every processor has.
template <typename T>
bool AreAllInRange(absl::Span<const T> indices, int64_t limit) {
  using Bits = std::make_unsigned_t<T>;
  const auto last = static_cast<Bits>(std::min<int64_t>(limit - 1, std::numeric_limits<T>::max()));
  const T* const values = indices.data();
  const size_t size = indices.size();
  Bits signs = 0;
#pragma omp simd reduction(| : signs)
  for (size_t i = 0; i < size; ++i) {
    signs |= static_cast<Bits>(values[i]) | (last - static_cast<Bits>(values[i]));
  }
  return static_cast<T>(signs) >= 0;
}

// The size, if there is none.
int64_t FindOutOfRange(Integers indices, int64_t limit) {
  int64_t i = 0;
  while (i < indices.size() && InRange(indices[i], limit)) ++i;
  return i;
}

}  // namespace

bool AllInRange(const Tensor& indices, int64_t limit) {
  if (indices.dtype() == DataType::kInt32) return AreAllInRange(indices.span<int32_t>(), limit);
  if (indices.dtype() == DataType::kInt64) return AreAllInRange(indices.span<int64_t>(), limit);
  return FindOutOfRange(Integers(indices), limit) == indices.num_elements();
}

absl::Status CheckIndices(const Tensor& indices, int64_t limit) {
  if (AllInRange(indices, limit)) return absl::OkStatus();
  const int64_t bad = FindOutOfRange(Integers(indices), limit);
  return InvalidArgument("indices", PositionText(indices.shape(), bad), " = ",
                         Integers(indices)[bad], " is not in [0, ", limit, ")");
}

int64_t LowerBound(Integers sorted, int64_t value) {
  int64_t first = 0;
  for (int64_t last = sorted.size(); first < last;) {
    const int64_t middle = first + (last - first) / 2;
    if (sorted[middle] < value) {
      first = middle + 1;
    } else {
      last = middle;
    }
  }
  return first;
}

}  // namespace tensord
