#ifndef TENSORD_LIB_KERNELS_LINALG_MATRIX_VIEW_H_
#define TENSORD_LIB_KERNELS_LINALG_MATRIX_VIEW_H_

#include <complex>
#include <cstdint>

namespace tensord {

// Borrows its elements, which are in row-major order. A vector is one row.
struct MatrixView {
  int64_t size() const { return rows * columns; }

  // T is the element type.
  template <typename T>
  T* row(int64_t index) const {
    return static_cast<T*>(data) + index * columns;
  }

  // Returns `visit(zero)`, where the type of that zero is the element type.
  template <typename Visitor>
  auto VisitElementType(Visitor visit) const {
    return is_complex ? visit(std::complex<double>()) : visit(0.0);
  }

  void* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  bool is_complex = false;  // Whether the elements are std::complex<double>, or double.
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_LINALG_MATRIX_VIEW_H_
