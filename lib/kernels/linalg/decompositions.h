// Dense linear algebra on one matrix, by Eigen. Eigen is slow to compile, so it is kept behind this
// header and instantiated only for double and its complex type. Shapes and element types must
// agree, and every element of a result is set. Any function may throw std::bad_alloc.
#ifndef TENSORD_LIB_KERNELS_LINALG_DECOMPOSITIONS_H_
#define TENSORD_LIB_KERNELS_LINALG_DECOMPOSITIONS_H_

#include "tensord/lib/kernels/linalg/matrix_view.h"

namespace tensord {

// Reads the lower triangle. If that is not positive definite, the factor's lower triangle is NaN.
void FactorCholesky(MatrixView a, MatrixView lower);

// Row i of L * U is row `order[i]` of `a`. False if a pivot is zero.
bool FactorLu(MatrixView a, MatrixView lu, MatrixView order);

// Householder's method, which gives LAPACK's signs. The shape of `q` says whether it is thin.
void FactorQr(MatrixView a, MatrixView q, MatrixView r);

// Singular values descend. `u` and `v` are thin, full, or both empty. All is NaN if `a` is not
// finite.
void FactorSvd(MatrixView a, MatrixView values, MatrixView u, MatrixView v);

// Reads the lower triangle. Eigenvalues ascend; `vectors` may be empty. False if it diverges.
bool FactorSelfAdjoint(MatrixView a, MatrixView values, MatrixView vectors);

// The results have one element. The determinant is sign * exp(log).
void Determinant(MatrixView a, MatrixView determinant);
void LogDeterminant(MatrixView a, MatrixView sign, MatrixView log);

// These solve a * x = b, or the same with the adjoint of `a`. False if `a` is singular.
bool Invert(MatrixView a, bool adjoint, MatrixView inverse);
bool Solve(MatrixView a, bool adjoint, MatrixView b, MatrixView x);

struct Triangle {
  bool lower;  // Which half of the matrix is read.
  bool adjoint;
};
void SolveTriangular(MatrixView a, Triangle triangle, MatrixView b, MatrixView x);

// Least squares. The first adds `regularizer` * |x|^2, and needs full rank. The second finds the
// shortest x, counting singular values below `tolerance` times the largest as zero.
bool SolveNormalEquations(MatrixView a, MatrixView b, double regularizer, MatrixView x);
void SolveByPseudoinverse(MatrixView a, MatrixView b, double tolerance, MatrixView x);

// The rest take complex views only.

// `vectors` may be empty. False if it diverges. As in stock, eigenvalues ascend in magnitude, but
// those of a matrix that `is_real` are in the order of its Schur form.
bool FactorEigenvalues(MatrixView a, bool is_real, MatrixView values, MatrixView vectors);

// The principal root and logarithm, or NaN where there is none. With `must_be_real`, a root that is
// not real counts as none.
void SquareRoot(MatrixView a, bool must_be_real, MatrixView root);
void Logarithm(MatrixView a, MatrixView logarithm);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_LINALG_DECOMPOSITIONS_H_
