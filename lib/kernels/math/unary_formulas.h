#ifndef TENSORD_LIB_KERNELS_MATH_UNARY_FORMULAS_H_
#define TENSORD_LIB_KERNELS_MATH_UNARY_FORMULAS_H_

#include "absl/types/span.h"
#include "tensord/lib/kernels/math/formula.h"

namespace tensord {

// Functions of one number, activations among them.
absl::Span<const Formula> UnaryFormulas();

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_UNARY_FORMULAS_H_
