#ifndef TENSORD_LIB_KERNELS_MATH_COMPLEX_FORMULAS_H_
#define TENSORD_LIB_KERNELS_MATH_COMPLEX_FORMULAS_H_

#include "absl/types/span.h"
#include "tensord/lib/kernels/math/formula.h"

namespace tensord {

// The complex forms of the ops whose other formulas are only for real numbers, and Conj.
absl::Span<const Formula> ComplexFormulas();

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_COMPLEX_FORMULAS_H_
