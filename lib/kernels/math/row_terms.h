// The vector loop of row_sums.h.
#ifndef TENSORD_LIB_KERNELS_MATH_ROW_TERMS_H_
#define TENSORD_LIB_KERNELS_MATH_ROW_TERMS_H_

#include <cstdint>

namespace tensord {

struct RowTerm {
  // Masks of the bits that the sum had before.
  static constexpr uint32_t kBegins = 0;
  static constexpr uint32_t kAdds = ~uint32_t{0};

  const float* row;
  float* sum;
  float factor;
  uint32_t kept_bits;
};

// In their order.
void AddRowTerms(const RowTerm* terms, int64_t count, int64_t width);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_ROW_TERMS_H_
