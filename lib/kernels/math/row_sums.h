// Sums of rows of floats, which is what pools embeddings and spreads their gradients.
#ifndef TENSORD_LIB_KERNELS_MATH_ROW_SUMS_H_
#define TENSORD_LIB_KERNELS_MATH_ROW_SUMS_H_

#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// Term i is `factors[i]` times row `picks[i]`, and belongs to the sum `targets[i]`. The caller has
// checked that those rows and sums exist, but a negative target drops its term.
struct RowTerms {
  const Tensor& targets;
  const Tensor* picks = nullptr;   // If null, term i takes row i.
  const float* factors = nullptr;  // If null, they are one.
  bool is_sorted = false;          // By target.
};

// Rows as wide as the sums: one after another, or else each at an address of its own.
struct FloatRows {
  const float* first = nullptr;
  const float* const* addresses = nullptr;
};

// Sets each row of `sums` to the sum of its terms, in their order, or to zero.
absl::Status SumRows(FloatRows rows, const RowTerms& terms, Tensor& sums, ThreadPool& pool);

// Leaves the sums in the first rows. There is a target for each row, and they are as Unique gives
// them: each new one is the next number. It suits targets of which few repeat.
void SumRowsInPlace(absl::Span<const int32_t> targets, Tensor& rows);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_ROW_SUMS_H_
