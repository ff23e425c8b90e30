#include "tensord/lib/framework/element_floor.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "absl/base/casts.h"

namespace tensord {
namespace {

// As signed integers, the bits of the numbers from +0 to infinity keep their order. All others,
// NaN included, lie outside that range.
template <typename T, typename Bits>
std::optional<double> LeastOf(const char* elements, int64_t count) {
  constexpr int64_t kBlock = 4096;
  const auto infinity = absl::bit_cast<Bits>(std::numeric_limits<T>::infinity());
  Bits least = infinity;
  Bits most = 0;
  for (int64_t begin = 0; begin < count; begin += kBlock) {
    const int64_t end = std::min(count, begin + kBlock);
#pragma omp simd reduction(min : least) reduction(max : most)
    for (int64_t i = begin; i < end; ++i) {
      Bits bits;
      std::memcpy(&bits, elements + i * sizeof(Bits), sizeof(Bits));
      least = bits < least ? bits : least;
      most = bits > most ? bits : most;
    }
    if (least < 0 || most > infinity) return std::nullopt;
  }
  return absl::bit_cast<T>(least);
}

}  // namespace

std::optional<double> ElementFloor::Of(DataType dtype, const char* elements, int64_t count) {
  if (dtype == DataType::kFloat) return LeastOf<float, int32_t>(elements, count);
  if (dtype == DataType::kDouble) return LeastOf<double, int64_t>(elements, count);
  return std::nullopt;
}

std::optional<double> ElementFloor::Get() const {
  const double floor = floor_.load(std::memory_order_relaxed);
  return floor != kUnknown ? std::optional(floor) : std::nullopt;
}

void ElementFloor::Set(std::optional<double> floor) {
  floor_.store(floor.value_or(kUnknown), std::memory_order_relaxed);
}

void ElementFloor::NoteWritten(DataType dtype, const char* table,
                               absl::Span<const RowOffsets> slices, int64_t width) {
  double floor = floor_.load(std::memory_order_relaxed);
  if (floor == kUnknown) return;
  double least = floor;
  for (const RowOffsets& slice : slices) {
    const char* const first = table + slice.target * DataTypeSize(dtype);
    least = std::min(least, Of(dtype, first, width).value_or(kUnknown));
  }
  while (least < floor && !floor_.compare_exchange_weak(floor, least, std::memory_order_relaxed)) {
  }
}

}  // namespace tensord
