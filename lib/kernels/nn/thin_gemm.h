// Float products with a few columns, as in a model's last layer and the gradient of its weights.
// oneDNN lays its vectors along the columns, and so would leave most of their lanes empty.
#ifndef TENSORD_LIB_KERNELS_NN_THIN_GEMM_H_
#define TENSORD_LIB_KERNELS_NN_THIN_GEMM_H_

#include "tensord/lib/kernels/nn/gemm_shape.h"
#include "tensord/platform/status.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

bool IsThin(const GemmShape& shape);

// The shape must be thin.
absl::Status ThinGemm(ThreadPool& pool, const GemmShape& shape, const float* a, const float* b,
                      float* c);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_THIN_GEMM_H_
