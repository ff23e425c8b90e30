#ifndef TENSORD_LIB_KERNELS_NN_LARGE_GEMM_H_
#define TENSORD_LIB_KERNELS_NN_LARGE_GEMM_H_

#include "tensord/lib/kernels/nn/gemm_shape.h"
#include "tensord/lib/kernels/nn/onednn.h"
#include "tensord/platform/status.h"

namespace tensord {

// Cuts a product into the pieces that oneDNN does best, and shares them out between the threads.
absl::Status LargeGemm(DnnlThreads threads, const GemmShape& shape, const float* a, const float* b,
                       float* c);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_LARGE_GEMM_H_
