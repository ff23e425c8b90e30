// The numbers in a row. The wheel's _rows.py computes the same bits with stock ops, and a model
// that is served must see the rows that it was trained with, so none of this may change.
#ifndef TENSORD_LIB_KERNELS_GROWING_ROW_VALUES_H_
#define TENSORD_LIB_KERNELS_GROWING_ROW_VALUES_H_

#include <cstdint>
#include <cstring>

#include "tensord/lib/kernels/growing/row_layout.h"

namespace tensord {

// For a narrow row, a call of memcpy costs more than the copy.
inline void CopyFloats(void* to, const void* from, int64_t count) {
  constexpr int64_t kStep = 16;
  constexpr int64_t kMaxInlineBytes = 256;
  const int64_t bytes = count * sizeof(float);
  if (bytes % kStep != 0 || bytes > kMaxInlineBytes) {
    std::memcpy(to, from, bytes);
    return;
  }
  for (int64_t at = 0; at < bytes; at += kStep) {
    std::memcpy(static_cast<char*>(to) + at, static_cast<const char*>(from) + at, kStep);
  }
}

// `center + scale * x`, where x is uniform within 1/2 of 0, or else standard normal with the
// probability `tail` cut from either end.
struct RowInitializer {
  // Gives the values of a key that has no row, as they would be stored.
  void Fill(const RowLayout& layout, int64_t key, float* values) const;

  int64_t seed = 0;
  bool is_normal = false;
  double center = 0;
  double scale = 0;
  double tail = 0;
};

// Sets the optimizer's slots in the payload of a new row.
void InitializeState(const RowLayout& layout, float initial_accumulator, char* payload);

void LoadValues(const RowLayout& layout, const char* payload, float* values);
// Rounds to the nearest.
void StoreValues(const RowLayout& layout, const float* values, char* payload);
// Rounds up or down at random, so that updates below bfloat16's precision still add up.
void StoreUpdatedValues(const RowLayout& layout, int64_t key, int64_t step, const float* values,
                        char* payload);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_GROWING_ROW_VALUES_H_
