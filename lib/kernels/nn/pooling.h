// Pooling of channels-last tensors, in one vectorized pass and with no workspace.
#ifndef TENSORD_LIB_KERNELS_NN_POOLING_H_
#define TENSORD_LIB_KERNELS_NN_POOLING_H_

#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/kernels/nn/window.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// Padding counts for neither kind. As in stock, a maximum passes over NaN and is never below the
// lowest finite value, and its gradient goes to the first of equal elements.
enum class Pooling { kMax, kAverage };

// The tensors are all float or all double, and have the window's shapes.
void Pool(ThreadPool& pool, Pooling pooling, const Window& window, const Tensor& input,
          Tensor& output);

// Only kMax reads `input`.
void PoolGradient(ThreadPool& pool, Pooling pooling, const Window& window, const Tensor& input,
                  const Tensor& output_gradient, Tensor& input_gradient);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_POOLING_H_
