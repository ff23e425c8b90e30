#ifndef TENSORD_LIB_KERNELS_MATH_GRADIENT_FORMULAS_H_
#define TENSORD_LIB_KERNELS_MATH_GRADIENT_FORMULAS_H_

#include "absl/types/span.h"
#include "tensord/lib/kernels/math/formula.h"

namespace tensord {

// The gradients of unary formulas that are ops of their own.
absl::Span<const Formula> GradientFormulas();

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_GRADIENT_FORMULAS_H_
