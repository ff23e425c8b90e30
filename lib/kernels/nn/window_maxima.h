// For the ops that need to know where a maximum lies. Tensors are in the working form.
#ifndef TENSORD_LIB_KERNELS_NN_WINDOW_MAXIMA_H_
#define TENSORD_LIB_KERNELS_NN_WINDOW_MAXIMA_H_

#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/kernels/nn/window.h"
#include "tensord/platform/status.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// The first maximum of each channel under each window. Indices are int64 and count all elements.
// A window that covers only padding has the lowest finite value, and the indices -1.
struct WindowMaxima {
  // A `filter` of shape [spatial..., channels] is added to each window first.
  static absl::StatusOr<WindowMaxima> Find(ThreadPool& pool, const Window& window,
                                           const Tensor& input, const Tensor& filter = {});

  Tensor values;
  Tensor elements;         // In the input.
  Tensor filter_elements;  // Only if there is a filter.
};

// In both, an index is in range, or is -1 and then stands for a zero.
absl::StatusOr<Tensor> PickElements(const Tensor& from, const Tensor& indices);
absl::StatusOr<Tensor> SumAtElements(const Tensor& terms, const Tensor& indices,
                                     const Shape& shape);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_WINDOW_MAXIMA_H_
