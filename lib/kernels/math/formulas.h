#ifndef TENSORD_LIB_KERNELS_MATH_FORMULAS_H_
#define TENSORD_LIB_KERNELS_MATH_FORMULAS_H_

#include <string_view>
#include <vector>

#include "tensord/lib/kernels/math/formula.h"

namespace tensord {

// The formulas of all elementwise ops.
std::vector<const Formula*> AllFormulas();

// Null for an op that is not elementwise.
const Formula* FindFormula(std::string_view op);

// The fastest loops of `op` for the compute type of `dtype`, or nulls. The search takes a moment,
// so kernels do it when they are made.
Mapping FindMapping(std::string_view op, DataType dtype);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_FORMULAS_H_
