// Conversions of the 8-bit float types.
#ifndef TENSORD_LIB_KERNELS_MATH_FLOAT8_H_
#define TENSORD_LIB_KERNELS_MATH_FLOAT8_H_

#include "tensord/lib/framework/types.h"
#include "tensord/lib/kernels/math/row.h"

namespace tensord {

// Each takes one of those types.
int Float8SignificantBits(DataType dtype);
RowFunction Float8ToDouble(DataType dtype);
// Rounds to nearest, ties to even. What is too large is infinite, or NaN if the type has no
// infinity.
RowFunction DoubleToFloat8(DataType dtype);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_FLOAT8_H_
