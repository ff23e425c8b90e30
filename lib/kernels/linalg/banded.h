// Linear algebra on one matrix that is given by its diagonals, as the rows of `bands`. Shapes and
// element types must agree, and no matrix is empty.
#ifndef TENSORD_LIB_KERNELS_LINALG_BANDED_H_
#define TENSORD_LIB_KERNELS_LINALG_BANDED_H_

#include "tensord/lib/kernels/linalg/decompositions.h"
#include "tensord/lib/kernels/linalg/matrix_view.h"

namespace tensord {

// The highest diagonal comes first. In all functions here, the element of a diagonal that lies in
// row i of the matrix is in column i. False if the matrix is singular.
bool SolveBandedTriangular(MatrixView bands, Triangle triangle, MatrixView b, MatrixView x);

// Each diagonal is one row.
void MultiplyTridiagonal(MatrixView above, MatrixView main, MatrixView below, MatrixView b,
                         MatrixView product);

struct Elimination {
  bool swaps_rows;
  // If not zero, a pivot that is within this relative error of zero becomes this much of the
  // matrix's largest element. Otherwise a zero pivot makes the whole solution NaN.
  double perturbation;
};
void SolveTridiagonal(MatrixView bands, Elimination elimination, MatrixView b, MatrixView x);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_LINALG_BANDED_H_
