// Products of double matrices, which oneDNN lacks on CPUs.
#ifndef TENSORD_LIB_KERNELS_NN_DOUBLE_GEMM_H_
#define TENSORD_LIB_KERNELS_NN_DOUBLE_GEMM_H_

#include <cstdint>

#include "tensord/lib/kernels/nn/gemm_shape.h"

namespace tensord {

// Sets rows [begin, end) of c.
void DoubleGemm(const GemmShape& shape, const double* a, const double* b, int64_t begin,
                int64_t end, double* c);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_DOUBLE_GEMM_H_
