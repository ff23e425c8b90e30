#ifndef TENSORD_LIB_KERNELS_MATH_SPECIAL_FORMULAS_H_
#define TENSORD_LIB_KERNELS_MATH_SPECIAL_FORMULAS_H_

#include "absl/types/span.h"
#include "tensord/lib/kernels/math/formula.h"

namespace tensord {

// The special functions of probability distributions.
absl::Span<const Formula> SpecialFormulas();

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_SPECIAL_FORMULAS_H_
