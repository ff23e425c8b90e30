#include "tensord/lib/kernels/linalg/decompositions.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <type_traits>

// Eigen would have the SVD's options as template arguments, which compiles it once for each.
#define EIGEN_NO_DEPRECATED_WARNING
#include "Eigen/Cholesky"
#include "Eigen/Core"
#include "Eigen/Eigenvalues"
#include "Eigen/LU"
#include "Eigen/QR"
#include "Eigen/SVD"
#include "unsupported/Eigen/MatrixFunctions"

namespace tensord {
namespace {

using Complex = std::complex<double>;

// Everything is copied to and from this type, so that Eigen's inner loops are compiled once for
// each element type. The copies are plain loops, which compile faster than Eigen's expressions.
template <typename T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

template <typename T>
T NotANumber() {
  if constexpr (std::is_same_v<T, Complex>) return {kNaN, kNaN};
  return kNaN;
}

template <typename T>
[[gnu::noinline]] Matrix<T> Load(MatrixView view, bool adjoint = false) {
  Matrix<T> matrix(adjoint ? view.columns : view.rows, adjoint ? view.rows : view.columns);
  const T* const elements = view.row<T>(0);
  for (int64_t i = 0; i < view.rows && view.columns > 0; ++i) {
    for (int64_t j = 0; j < view.columns; ++j) {
      const T element = elements[i * view.columns + j];
      (adjoint ? matrix(j, i) : matrix(i, j)) = adjoint ? Eigen::numext::conj(element) : element;
    }
  }
  return matrix;
}

// Stores the top left corner of `matrix`.
template <typename T>
[[gnu::noinline]] void Store(const Matrix<T>& matrix, MatrixView view) {
  for (int64_t i = 0; i < view.rows && view.columns > 0; ++i) {
    for (int64_t j = 0; j < view.columns; ++j) view.row<T>(i)[j] = matrix(i, j);
  }
}

template <typename T>
void FillWithNaN(MatrixView view) {
  std::fill_n(view.row<T>(0), view.size(), NotANumber<T>());
}

template <typename T>
[[gnu::noinline]] Matrix<T> Identity(int64_t rows, int64_t columns) {
  return Matrix<T>::Identity(rows, columns);
}

template <typename T>
[[gnu::noinline]] Matrix<T> Adjoint(const Matrix<T>& matrix) {
  return matrix.adjoint();
}

template <typename T>
[[gnu::noinline]] Matrix<T> Multiply(const Matrix<T>& a, const Matrix<T>& b) {
  return a * b;
}

// Solves triangle * x = b.
template <typename T>
[[gnu::noinline]] Matrix<T> Substitute(const Matrix<T>& triangle, bool lower, Matrix<T> b) {
  if (lower) {
    triangle.template triangularView<Eigen::Lower>().solveInPlace(b);
  } else {
    triangle.template triangularView<Eigen::Upper>().solveInPlace(b);
  }
  return b;
}

template <typename T>
bool HasZeroOnDiagonal(const Matrix<T>& matrix) {
  for (int64_t i = 0; i < matrix.rows(); ++i) {
    if (!(std::abs(matrix(i, i)) > 0)) return true;
  }
  return false;
}

template <typename T>
bool SolveByLu(const Matrix<T>& a, const Matrix<T>& b, MatrixView x) {
  const Eigen::PartialPivLU<Matrix<T>> lu(a);
  if (HasZeroOnDiagonal(lu.matrixLU())) return false;
  Store<T>(lu.solve(b), x);
  return true;
}

template <typename T>
struct SignedLog {
  explicit SignedLog(MatrixView a) {
    if (a.size() == 0) return;
    const Matrix<T> matrix = Load<T>(a);
    const Eigen::PartialPivLU<Matrix<T>> lu(matrix);
    sign = static_cast<double>(lu.permutationP().determinant());
    for (int64_t i = 0; i < a.rows; ++i) {
      const T pivot = lu.matrixLU()(i, i);
      sign *= pivot / std::abs(pivot);
      log += std::log(std::abs(pivot));
    }
    if (std::isfinite(log)) return;
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    sign = 0;
    log = log > 0 ? kInfinity : -kInfinity;
  }

  T sign = 1;
  double log = 0;
};

template <typename T>
struct Svd {
  // False if `a`, which is not empty, is not finite.
  bool Factor(const Matrix<T>& a, unsigned options) {
    if (!a.allFinite()) return false;
    const Eigen::BDCSVD<Matrix<T>> svd(a, options);
    if (svd.info() != Eigen::Success) return false;
    values = svd.singularValues();
    if (options == 0) return true;
    u = svd.matrixU();
    v = svd.matrixV();
    return true;
  }

  Eigen::VectorXd values;
  Matrix<T> u;
  Matrix<T> v;
};

constexpr unsigned kThin = Eigen::ComputeThinU | Eigen::ComputeThinV;
constexpr unsigned kFull = Eigen::ComputeFullU | Eigen::ComputeFullV;

Matrix<Complex> TriangularRoot(const Matrix<Complex>& upper) {
  Matrix<Complex> root = Identity<Complex>(upper.rows(), upper.rows());
  Eigen::matrix_sqrt_triangular(upper, root);
  return root;
}

// Takes roots until the matrix is near 1, where log(t) = 2 atanh((t - 1) / (t + 1)) converges fast.
// Eigen's own logarithm would never stop taking roots of a matrix that is singular or overflows.
Matrix<Complex> TriangularLogarithm(const Matrix<Complex>& upper) {
  constexpr double kNear = 0.25;
  constexpr int kMostRoots = 128;
  constexpr int kLastPower = 21;  // (kNear / (2 - kNear))^21 is lost in a double.
  const Matrix<Complex> one = Identity<Complex>(upper.rows(), upper.rows());
  Matrix<Complex> near = upper;
  int roots = 0;
  for (; !((near - one).norm() < kNear); ++roots) {
    if (roots == kMostRoots || HasZeroOnDiagonal(near)) return one * NotANumber<Complex>();
    near = TriangularRoot(near);
  }
  Matrix<Complex> power = Substitute<Complex>(near + one, /*lower=*/false, near - one);
  const Matrix<Complex> square = Multiply(power, power);
  Matrix<Complex> sum = power;
  for (int exponent = 3; exponent <= kLastPower; exponent += 2) {
    power = Multiply(power, square);
    sum += power * Complex(1.0 / exponent);
  }
  return sum * Complex(std::ldexp(2, roots));
}

// A function of a matrix, from that of the triangle in its Schur form.
Matrix<Complex> OfSchurForm(MatrixView a, Matrix<Complex> (*function)(const Matrix<Complex>&)) {
  Matrix<Complex> matrix = Load<Complex>(a);
  if (matrix.allFinite()) {
    const Eigen::ComplexSchur<Matrix<Complex>> schur(matrix);
    if (schur.info() == Eigen::Success) {
      const Matrix<Complex>& basis = schur.matrixU();
      return Multiply(Multiply(basis, function(schur.matrixT())), Adjoint(basis));
    }
  }
  return matrix.setConstant(NotANumber<Complex>());
}

}  // namespace

void FactorCholesky(MatrixView a, MatrixView lower) {
  a.VisitElementType([&](auto zero) {
    using T = decltype(zero);
    const Eigen::LLT<Matrix<T>> llt(Load<T>(a));
    Store(llt.matrixLLT(), lower);
    if (llt.info() != Eigen::Success) FillWithNaN<T>(lower);
    for (int64_t i = 0; i < a.rows; ++i) {
      std::fill(lower.row<T>(i) + i + 1, lower.row<T>(i + 1), zero);
    }
  });
}

bool FactorLu(MatrixView a, MatrixView lu, MatrixView order) {
  return a.VisitElementType([&](auto zero) {
    using T = decltype(zero);
    const Matrix<T> matrix = Load<T>(a);
    const Eigen::PartialPivLU<Matrix<T>> factors(matrix);
    Store(factors.matrixLU(), lu);
    for (int64_t row = 0; row < a.rows; ++row) {
      order.row<T>(0)[factors.permutationP().indices()[row]] = static_cast<double>(row);
    }
    return !HasZeroOnDiagonal(factors.matrixLU());
  });
}

void FactorQr(MatrixView a, MatrixView q, MatrixView r) {
  a.VisitElementType([&](auto zero) {
    using T = decltype(zero);
    Matrix<T> basis = Identity<T>(q.rows, q.columns);
    if (a.size() > 0) {
      const Eigen::HouseholderQR<Matrix<T>> qr(Load<T>(a));
      basis.applyOnTheLeft(qr.householderQ());
      Store(qr.matrixQR(), r);
      for (int64_t i = 0; i < r.rows; ++i) std::fill_n(r.row<T>(i), std::min(i, r.columns), zero);
    }
    Store(basis, q);
  });
}

void FactorSvd(MatrixView a, MatrixView values, MatrixView u, MatrixView v) {
  a.VisitElementType([&](auto zero) {
    using T = decltype(zero);
    if (a.size() == 0) {
      for (const MatrixView basis : {u, v}) Store(Identity<T>(basis.rows, basis.columns), basis);
      return;
    }
    const bool is_full = u.rows == u.columns && v.rows == v.columns;
    Svd<T> svd;
    if (!svd.Factor(Load<T>(a), u.size() == 0 ? 0 : is_full ? kFull : kThin)) {
      for (const MatrixView result : {values, u, v}) FillWithNaN<T>(result);
      return;
    }
    std::copy_n(svd.values.data(), values.size(), values.row<T>(0));
    Store(svd.u, u);
    Store(svd.v, v);
  });
}

bool FactorSelfAdjoint(MatrixView a, MatrixView values, MatrixView vectors) {
  return a.VisitElementType([&](auto zero) {
    using T = decltype(zero);
    const Eigen::SelfAdjointEigenSolver<Matrix<T>> solver(
        Load<T>(a), vectors.size() > 0 ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
    if (solver.info() != Eigen::Success) return false;
    std::copy_n(solver.eigenvalues().data(), values.size(), values.row<T>(0));
    if (vectors.size() > 0) Store(solver.eigenvectors(), vectors);
    return true;
  });
}

void Determinant(MatrixView a, MatrixView determinant) {
  a.VisitElementType([&](auto zero) {
    using T = decltype(zero);
    const SignedLog<T> parts(a);
    *determinant.row<T>(0) = parts.sign * std::exp(parts.log);
  });
}

void LogDeterminant(MatrixView a, MatrixView sign, MatrixView log) {
  a.VisitElementType([&](auto zero) {
    using T = decltype(zero);
    const SignedLog<T> parts(a);
    *sign.row<T>(0) = parts.sign;
    *log.row<T>(0) = parts.log;
  });
}

bool Invert(MatrixView a, bool adjoint, MatrixView inverse) {
  return a.VisitElementType([&](auto zero) {
    using T = decltype(zero);
    return SolveByLu(Load<T>(a, adjoint), Identity<T>(a.rows, a.rows), inverse);
  });
}

bool Solve(MatrixView a, bool adjoint, MatrixView b, MatrixView x) {
  return a.VisitElementType([&](auto zero) {
    using T = decltype(zero);
    return SolveByLu(Load<T>(a, adjoint), Load<T>(b), x);
  });
}

void SolveTriangular(MatrixView a, Triangle triangle, MatrixView b, MatrixView x) {
  a.VisitElementType([&](auto zero) {
    using T = decltype(zero);
    const bool lower = triangle.lower != triangle.adjoint;
    Store(Substitute(Load<T>(a, triangle.adjoint), lower, Load<T>(b)), x);
  });
}

bool SolveNormalEquations(MatrixView a, MatrixView b, double regularizer, MatrixView x) {
  return a.VisitElementType([&](auto zero) {
    using T = decltype(zero);
    const Matrix<T> plain = Load<T>(a);
    const Matrix<T> adjoint = Load<T>(a, true);
    const bool is_tall = a.rows >= a.columns;
    Matrix<T> gram = is_tall ? Multiply(adjoint, plain) : Multiply(plain, adjoint);
    for (int64_t i = 0; i < gram.rows(); ++i) gram(i, i) += regularizer;
    const Eigen::LLT<Matrix<T>> llt(gram);
    if (llt.info() != Eigen::Success) return false;
    Matrix<T> solution = is_tall ? Multiply(adjoint, Load<T>(b)) : Load<T>(b);
    solution = Substitute(llt.matrixLLT(), /*lower=*/true, std::move(solution));
    solution = Substitute(Adjoint(llt.matrixLLT()), /*lower=*/false, std::move(solution));
    Store(is_tall ? solution : Multiply(adjoint, solution), x);
    return true;
  });
}

void SolveByPseudoinverse(MatrixView a, MatrixView b, double tolerance, MatrixView x) {
  a.VisitElementType([&](auto zero) {
    using T = decltype(zero);
    if (a.size() == 0) {
      std::fill_n(x.row<T>(0), x.size(), zero);
      return;
    }
    Svd<T> svd;
    if (!svd.Factor(Load<T>(a), kThin)) return FillWithNaN<T>(x);
    Matrix<T> projection = Multiply(Adjoint(svd.u), Load<T>(b));
    for (int64_t i = 0; i < projection.rows(); ++i) {
      const double factor = svd.values[i] <= tolerance * svd.values[0] ? 0 : 1 / svd.values[i];
      for (int64_t j = 0; j < projection.cols(); ++j) projection(i, j) *= factor;
    }
    Store(Multiply(svd.v, projection), x);
  });
}

bool FactorEigenvalues(MatrixView a, bool is_real, MatrixView values, MatrixView vectors) {
  const bool has_vectors = vectors.size() > 0;
  const auto store = [&](const auto& solver) {
    if (solver.info() != Eigen::Success) return false;
    std::copy_n(solver.eigenvalues().data(), values.size(), values.row<Complex>(0));
    if (has_vectors) Store<Complex>(solver.eigenvectors(), vectors);
    return true;
  };
  const Matrix<Complex> matrix = Load<Complex>(a);
  if (!is_real) return store(Eigen::ComplexEigenSolver<Matrix<Complex>>(matrix, has_vectors));
  return store(Eigen::EigenSolver<Matrix<double>>(Matrix<double>(matrix.real()), has_vectors));
}

void SquareRoot(MatrixView a, bool must_be_real, MatrixView root) {
  // An eigenvalue that rounding has taken just below zero leaves about the root of epsilon.
  constexpr double kRoundingError = 1e-6;
  Store(OfSchurForm(a, TriangularRoot), root);
  if (!must_be_real) return;
  double real = 0;
  double imaginary = 0;
  for (int64_t i = 0; i < root.size(); ++i) {
    real = std::max(real, std::abs(root.row<Complex>(0)[i].real()));
    imaginary = std::max(imaginary, std::abs(root.row<Complex>(0)[i].imag()));
  }
  if (imaginary > kRoundingError * real) FillWithNaN<Complex>(root);
}

void Logarithm(MatrixView a, MatrixView logarithm) {
  Store(OfSchurForm(a, TriangularLogarithm), logarithm);
}

}  // namespace tensord
