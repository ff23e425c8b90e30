#include "tensord/lib/kernels/linalg/decompositions.h"

#include <algorithm>
#include <cmath>
#include <limits>

// Eigen would have the SVD's options as template arguments, which compiles it once for each.
#define EIGEN_NO_DEPRECATED_WARNING
#include "Eigen/Cholesky"
#include "Eigen/Core"
#include "Eigen/Eigenvalues"
#include "Eigen/LU"
#include "Eigen/QR"
#include "Eigen/SVD"

namespace tensord {
namespace {

// Everything is copied to and from this one type, so that Eigen's inner loops are compiled once.
using Eigen::MatrixXd;

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

Eigen::Map<MatrixXd> Transposed(MatrixView view) { return {view.data, view.columns, view.rows}; }

MatrixXd Load(MatrixView view, bool transpose = false) {
  if (transpose) return Transposed(view);
  return Transposed(view).transpose();
}

// Stores the top left corner of `matrix`.
void Store(const MatrixXd& matrix, MatrixView view) {
  Transposed(view) = matrix.topLeftCorner(view.rows, view.columns).transpose();
}

void Fill(MatrixView view, double value) { std::fill_n(view.data, view.size(), value); }

MatrixXd Transpose(const MatrixXd& matrix) { return matrix.transpose(); }

MatrixXd Multiply(const MatrixXd& a, const MatrixXd& b) { return a * b; }

bool IsRegular(const Eigen::PartialPivLU<MatrixXd>& lu) {
  return (lu.matrixLU().diagonal().array().abs() > 0).all();
}

bool SolveByLu(const MatrixXd& a, const MatrixXd& b, MatrixView x) {
  const Eigen::PartialPivLU<MatrixXd> lu(a);
  if (!IsRegular(lu)) return false;
  Store(lu.solve(b), x);
  return true;
}

}  // namespace

void FactorCholesky(MatrixView a, MatrixView lower) {
  const Eigen::LLT<MatrixXd> llt(Load(a));
  MatrixXd factor = llt.matrixLLT();
  if (llt.info() != Eigen::Success) factor.setConstant(kNaN);
  factor.triangularView<Eigen::StrictlyUpper>().setZero();
  Store(factor, lower);
}

bool FactorLu(MatrixView a, MatrixView lu, MatrixView order) {
  const Eigen::PartialPivLU<MatrixXd> factors(Load(a));
  Store(factors.matrixLU(), lu);
  for (int64_t row = 0; row < a.rows; ++row) {
    order.data[factors.permutationP().indices()[row]] = static_cast<double>(row);
  }
  return IsRegular(factors);
}

void FactorQr(MatrixView a, MatrixView q, MatrixView r) {
  MatrixXd basis = MatrixXd::Identity(q.rows, q.columns);
  if (a.size() > 0) {
    const Eigen::HouseholderQR<MatrixXd> qr(Load(a));
    basis.applyOnTheLeft(qr.householderQ());
    Store(qr.matrixQR().triangularView<Eigen::Upper>(), r);
  }
  Store(basis, q);
}

void FactorSvd(MatrixView a, MatrixView values, MatrixView u, MatrixView v) {
  if (a.size() == 0) {
    for (const MatrixView basis : {u, v}) Transposed(basis).setIdentity();
    return;
  }
  unsigned options = 0;
  if (u.size() > 0) {
    options = u.rows == u.columns && v.rows == v.columns
                  ? Eigen::ComputeFullU | Eigen::ComputeFullV
                  : Eigen::ComputeThinU | Eigen::ComputeThinV;
  }
  if (Transposed(a).allFinite()) {
    const Eigen::BDCSVD<MatrixXd> svd(Load(a), options);
    if (svd.info() == Eigen::Success) {
      std::copy_n(svd.singularValues().data(), values.size(), values.data);
      if (options == 0) return;
      Store(svd.matrixU(), u);
      Store(svd.matrixV(), v);
      return;
    }
  }
  for (const MatrixView result : {values, u, v}) Fill(result, kNaN);
}

bool FactorSymmetric(MatrixView a, MatrixView values, MatrixView vectors) {
  const Eigen::SelfAdjointEigenSolver<MatrixXd> solver(
      Load(a), vectors.size() > 0 ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
  if (solver.info() != Eigen::Success) return false;
  std::copy_n(solver.eigenvalues().data(), values.size(), values.data);
  if (vectors.size() > 0) Store(solver.eigenvectors(), vectors);
  return true;
}

SignedLog LogDeterminant(MatrixView a) {
  if (a.size() == 0) return {1, 0};
  const Eigen::PartialPivLU<MatrixXd> lu(Load(a));
  SignedLog result = {static_cast<double>(lu.permutationP().determinant()), 0};
  for (int64_t i = 0; i < a.rows; ++i) {
    const double pivot = lu.matrixLU()(i, i);
    if (pivot < 0) result.sign = -result.sign;
    result.log += std::log(std::abs(pivot));
  }
  if (std::isfinite(result.log)) return result;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return {0, result.log > 0 ? kInfinity : -kInfinity};
}

bool Invert(MatrixView a, bool transpose, MatrixView inverse) {
  return SolveByLu(Load(a, transpose), MatrixXd::Identity(a.rows, a.rows), inverse);
}

bool Solve(MatrixView a, bool transpose, MatrixView b, MatrixView x) {
  return SolveByLu(Load(a, transpose), Load(b), x);
}

void SolveTriangular(MatrixView a, Triangle triangle, MatrixView b, MatrixView x) {
  const MatrixXd matrix = Load(a, triangle.transpose);
  MatrixXd solution = Load(b);
  if (triangle.lower != triangle.transpose) {
    matrix.triangularView<Eigen::Lower>().solveInPlace(solution);
  } else {
    matrix.triangularView<Eigen::Upper>().solveInPlace(solution);
  }
  Store(solution, x);
}

bool SolveNormalEquations(MatrixView a, MatrixView b, double regularizer, MatrixView x) {
  const MatrixXd plain = Load(a);
  const MatrixXd transposed = Load(a, true);
  const bool is_tall = a.rows >= a.columns;
  MatrixXd gram = is_tall ? Multiply(transposed, plain) : Multiply(plain, transposed);
  gram.diagonal().array() += regularizer;
  const Eigen::LLT<MatrixXd> llt(gram);
  if (llt.info() != Eigen::Success) return false;
  MatrixXd solution = is_tall ? Multiply(transposed, Load(b)) : Load(b);
  llt.matrixLLT().triangularView<Eigen::Lower>().solveInPlace(solution);
  const MatrixXd upper = Transpose(llt.matrixLLT());
  upper.triangularView<Eigen::Upper>().solveInPlace(solution);
  Store(is_tall ? solution : Multiply(transposed, solution), x);
  return true;
}

void SolveByPseudoinverse(MatrixView a, MatrixView b, double tolerance, MatrixView x) {
  const int64_t rank = std::min(a.rows, a.columns);
  Eigen::VectorXd values(rank);
  // Row-major results, which to Eigen are the transposes.
  MatrixXd u_transposed(rank, a.rows);
  MatrixXd v_transposed(rank, a.columns);
  FactorSvd(a, {values.data(), 1, rank}, {u_transposed.data(), a.rows, rank},
            {v_transposed.data(), a.columns, rank});
  MatrixXd projection = Multiply(u_transposed, Load(b));
  for (int64_t i = 0; i < rank; ++i) {
    projection.row(i) *= values[i] <= tolerance * values[0] ? 0 : 1 / values[i];
  }
  Store(Multiply(Transpose(v_transposed), projection), x);
}

}  // namespace tensord
