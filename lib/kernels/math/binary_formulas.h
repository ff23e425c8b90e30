#ifndef TENSORD_LIB_KERNELS_MATH_BINARY_FORMULAS_H_
#define TENSORD_LIB_KERNELS_MATH_BINARY_FORMULAS_H_

#include "absl/types/span.h"
#include "tensord/lib/kernels/math/formula.h"

namespace tensord {

// Arithmetic, comparisons, logic and bit operations, and ClipByValue.
absl::Span<const Formula> BinaryFormulas();

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_BINARY_FORMULAS_H_
