#ifndef TENSORD_LIB_KERNELS_NN_GEMM_SHAPE_H_
#define TENSORD_LIB_KERNELS_NN_GEMM_SHAPE_H_

#include <cstdint>

namespace tensord {

// c[m, n] = a[m, k] * b[k, n], for dense row-major matrices that are not empty.
struct GemmShape {
  double products() const { return static_cast<double>(m * n) * static_cast<double>(k); }

  int64_t m;
  int64_t n;
  int64_t k;
  bool transpose_a;
  bool transpose_b;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_GEMM_SHAPE_H_
