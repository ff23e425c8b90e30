// Products of small float matrices, for which oneDNN's 400 ns a call would be most of the time.
#ifndef TENSORD_LIB_KERNELS_NN_SMALL_GEMM_H_
#define TENSORD_LIB_KERNELS_NN_SMALL_GEMM_H_

#include "tensord/lib/kernels/nn/gemm_shape.h"

namespace tensord {

bool IsSmall(const GemmShape& shape);

// The shape must be small.
void SmallGemm(const GemmShape& shape, const float* a, const float* b, float* c);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_SMALL_GEMM_H_
