#include "tensord/lib/kernels/linalg/banded.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

namespace tensord {
namespace {

double Conjugate(double x) { return x; }
std::complex<double> Conjugate(std::complex<double> x) { return std::conj(x); }

template <typename T>
void SubtractRow(T factor, int64_t source, int64_t target, MatrixView x) {
  for (int64_t k = 0; k < x.columns; ++k) x.row<T>(target)[k] -= factor * x.row<T>(source)[k];
}

template <typename T>
void DivideRow(T divisor, int64_t row, MatrixView x) {
  for (int64_t k = 0; k < x.columns; ++k) x.row<T>(row)[k] /= divisor;
}

// A row of the upper factor, from the diagonal on. A swap gives it its third element.
template <typename T>
using UpperRow = std::array<T, 3>;

// Gaussian elimination, which does to `x` what it does to the matrix.
template <typename T>
std::vector<UpperRow<T>> Eliminate(MatrixView bands, Elimination elimination, MatrixView x) {
  const int64_t size = bands.columns;
  const auto above = [&](int64_t row) { return row + 1 < size ? bands.row<T>(0)[row] : T(); };
  std::vector<UpperRow<T>> upper(size);
  upper[0] = {bands.row<T>(1)[0], above(0), T()};
  for (int64_t row = 1; row < size; ++row) {
    UpperRow<T>& pivot = upper[row - 1];
    UpperRow<T> next = {bands.row<T>(2)[row], bands.row<T>(1)[row], above(row)};
    if (elimination.swaps_rows && std::abs(next[0]) > std::abs(pivot[0])) {
      std::swap(pivot, next);
      std::swap_ranges(x.row<T>(row - 1), x.row<T>(row), x.row<T>(row));
    }
    const T factor = pivot[0] == T() ? T() : next[0] / pivot[0];
    upper[row] = {next[1] - factor * pivot[1], next[2] - factor * pivot[2], T()};
    if (std::abs(upper[row][0]) < elimination.perturbation * std::abs(next[1])) upper[row][0] = 0;
    SubtractRow(factor, row - 1, row, x);
  }
  return upper;
}

}  // namespace

bool SolveBandedTriangular(MatrixView bands, Triangle triangle, MatrixView b, MatrixView x) {
  return bands.VisitElementType([&](auto zero) {
    using T = decltype(zero);
    const int64_t main_band = triangle.lower ? 0 : bands.rows - 1;
    const auto element = [&](int64_t row, int64_t column) {
      if (triangle.adjoint) return Conjugate(bands.row<T>(main_band + column - row)[column]);
      return bands.row<T>(main_band + row - column)[row];
    };
    std::copy_n(b.row<T>(0), b.size(), x.row<T>(0));
    const int64_t step = triangle.lower != triangle.adjoint ? 1 : -1;
    for (int64_t solved = 0; solved < x.rows; ++solved) {
      const int64_t row = step > 0 ? solved : x.rows - 1 - solved;
      for (int64_t back = std::min(solved, bands.rows - 1); back > 0; --back) {
        SubtractRow(element(row, row - back * step), row - back * step, row, x);
      }
      if (element(row, row) == zero) return false;
      DivideRow(element(row, row), row, x);
    }
    return true;
  });
}

void MultiplyTridiagonal(MatrixView above, MatrixView main, MatrixView below, MatrixView b,
                         MatrixView product) {
  b.VisitElementType([&](auto zero) {
    using T = decltype(zero);
    for (int64_t row = 0; row < b.rows; ++row) {
      for (int64_t k = 0; k < b.columns; ++k) {
        T sum = main.row<T>(0)[row] * b.row<T>(row)[k];
        if (row > 0) sum += below.row<T>(0)[row] * b.row<T>(row - 1)[k];
        if (row + 1 < b.rows) sum += above.row<T>(0)[row] * b.row<T>(row + 1)[k];
        product.row<T>(row)[k] = sum;
      }
    }
  });
}

void SolveTridiagonal(MatrixView bands, Elimination elimination, MatrixView b, MatrixView x) {
  bands.VisitElementType([&](auto zero) {
    using T = decltype(zero);
    std::copy_n(b.row<T>(0), b.size(), x.row<T>(0));
    const std::vector<UpperRow<T>> upper = Eliminate<T>(bands, elimination, x);
    double largest = 0;
    for (const UpperRow<T>& row : upper) {
      for (const T& element : row) largest = std::max(largest, std::abs(element));
    }
    const T least_pivot = elimination.perturbation * (largest > 0 ? largest : 1);
    for (int64_t row = x.rows - 1; row >= 0; --row) {
      for (int64_t ahead = 1; ahead < 3 && row + ahead < x.rows; ++ahead) {
        SubtractRow(upper[row][ahead], row + ahead, row, x);
      }
      if (upper[row][0] == zero && elimination.perturbation == 0) {
        std::fill_n(x.row<T>(0), x.size(), zero * std::numeric_limits<double>::quiet_NaN());
        return;
      }
      DivideRow(upper[row][0] == zero ? least_pivot : upper[row][0], row, x);
    }
  });
}

}  // namespace tensord
