// Dense linear algebra on one matrix, by Eigen. Eigen is slow to compile, so it is kept behind this
// header and instantiated once, for double. Shapes must agree, and every element of a result is
// set. Any function may throw std::bad_alloc.
#ifndef TENSORD_LIB_KERNELS_LINALG_DECOMPOSITIONS_H_
#define TENSORD_LIB_KERNELS_LINALG_DECOMPOSITIONS_H_

#include <cstdint>

namespace tensord {

// Borrows its elements, which are in row-major order. A vector is one row.
struct MatrixView {
  int64_t size() const { return rows * columns; }

  double* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
};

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
bool FactorSymmetric(MatrixView a, MatrixView values, MatrixView vectors);

struct SignedLog {
  double sign;
  double log;
};
SignedLog LogDeterminant(MatrixView a);

// These solve a * x = b, or the same with `a` transposed. False if `a` is singular.
bool Invert(MatrixView a, bool transpose, MatrixView inverse);
bool Solve(MatrixView a, bool transpose, MatrixView b, MatrixView x);

struct Triangle {
  bool lower;  // Which half of the matrix is read.
  bool transpose;
};
void SolveTriangular(MatrixView a, Triangle triangle, MatrixView b, MatrixView x);

// Least squares. The first adds `regularizer` * |x|^2, and needs full rank. The second finds the
// shortest x, counting singular values below `tolerance` times the largest as zero.
bool SolveNormalEquations(MatrixView a, MatrixView b, double regularizer, MatrixView x);
void SolveByPseudoinverse(MatrixView a, MatrixView b, double tolerance, MatrixView x);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_LINALG_DECOMPOSITIONS_H_
