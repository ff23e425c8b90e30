// For the ops that need to know where a maximum lies, and for max pooling of integers. Images have
// channels last, and are of any real type: they are widened a pixel at a time.
#ifndef TENSORD_LIB_KERNELS_NN_WINDOW_MAXIMA_H_
#define TENSORD_LIB_KERNELS_NN_WINDOW_MAXIMA_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/kernels/nn/window.h"
#include "tensord/platform/status.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// The first maximum of each channel under each window. Each method searches anew, a range of
// windows at a time. A window that covers only padding has the lowest finite value and no place.
class WindowMaxima {
 public:
  // A `filter` of shape [spatial..., channels] is added to each window first.
  WindowMaxima(ThreadPool& pool, const Window& window, Tensor input, Tensor filter = {});

  // That of the maxima.
  const Shape& shape() const { return shape_; }

  // `argmax`, unless null, gets the int64 index of each in the flattened input, or -1.
  absl::StatusOr<Tensor> Values(Tensor* argmax = nullptr) const;
  // The elements of a tensor like the input that lie where the maxima do.
  absl::StatusOr<Tensor> Pick(const Tensor& from) const;
  // `gradient` is that of the maxima.
  absl::StatusOr<Tensor> InputGradient(const Tensor& gradient) const;
  absl::StatusOr<Tensor> FilterGradient(const Tensor& gradient) const;

 private:
  struct Range;

  absl::Status ForEachRange(absl::FunctionRef<absl::Status(const Range&)> visit) const;
  template <typename T>
  void Search(int64_t begin, int64_t end, Range& range) const;
  absl::StatusOr<Tensor> Gradient(const Tensor& gradient, bool is_for_filter) const;

  ThreadPool& pool_;
  Window window_;
  Tensor input_;
  Tensor filter_;
  int64_t channels_;
  Shape shape_;
};

// Adds each term to the element of the flattened result that its int64 index names, in range.
absl::StatusOr<Tensor> SumAtElements(ThreadPool& pool, const Tensor& terms, const Tensor& indices,
                                     const Shape& shape);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_WINDOW_MAXIMA_H_
