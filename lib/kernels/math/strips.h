// Walks along one axis of a tensor, many lines at a time so that reads are consecutive.
#ifndef TENSORD_LIB_KERNELS_MATH_STRIPS_H_
#define TENSORD_LIB_KERNELS_MATH_STRIPS_H_

#include <algorithm>
#include <cstdint>

#include "tensord/lib/framework/shape.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// Neighbouring columns of a matrix whose rows are the steps along the axis. All is in elements.
struct Strip {
  static constexpr int64_t kMaxColumns = 256;

  int64_t start;
  int64_t reduced_start;  // Where the first column is in the tensor without the axis.
  int64_t rows;
  int64_t columns;
  int64_t row_step;
};

// Covers a shape that is not empty with calls of `visit(strip)`, perhaps in parallel.
template <typename Visitor>
void ForEachStrip(const Shape& shape, int axis, ThreadPool& pool, Visitor visit) {
  constexpr double kNanosPerElement = 0.7;
  const int64_t rows = shape[axis];
  const int64_t inner = shape.Product(axis + 1, shape.rank());
  const int64_t strips = (inner - 1) / Strip::kMaxColumns + 1;
  const double nanos =
      kNanosPerElement * static_cast<double>(rows * std::min(inner, Strip::kMaxColumns));
  pool.ParallelFor(shape.Product(0, axis) * strips, nanos, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t matrix = task / strips;
      const int64_t column = task % strips * Strip::kMaxColumns;
      visit(Strip{matrix * rows * inner + column, matrix * inner + column, rows,
                  std::min(Strip::kMaxColumns, inner - column), inner});
    }
  });
}

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_STRIPS_H_
