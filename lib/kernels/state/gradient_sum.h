#ifndef TENSORD_LIB_KERNELS_STATE_GRADIENT_SUM_H_
#define TENSORD_LIB_KERNELS_STATE_GRADIENT_SUM_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/framework/resource_state.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// The sum of the gradients that an accumulator has been given. Their values all have one of
// kFloatTypes. Thread-compatible.
class GradientSum {
 public:
  enum class Reduction { kSum, kMean };

  // A gradient is one tensor, and so is the result.
  static std::unique_ptr<GradientSum> Dense(PartialShape shape, Reduction reduction);
  // A gradient is indices, values and, if known, the dense shape. The result is all three. It has
  // each index once, in rising order. Within a gradient, rows of equal index add up. A row's mean
  // is taken over the gradients that had it.
  static std::unique_ptr<GradientSum> Sparse(const PartialShape& shape, Reduction reduction);

  virtual ~GradientSum() = default;

  // Checks the shapes. A failure changes nothing.
  virtual absl::Status Add(ThreadPool& pool, absl::Span<const Tensor> gradient) = 0;
  // Needs at least one gradient, and leaves none.
  virtual absl::StatusOr<std::vector<Tensor>> Take(ThreadPool& pool) = 0;

  // As in ResourceCodec. `Load` is for a sum that has no gradient yet.
  virtual absl::Status Capture(ResourceState& state) const = 0;
  virtual absl::Status Load(StateReader& state) = 0;

  int64_t num_gradients() const { return num_gradients_; }

 protected:
  int64_t num_gradients_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_GRADIENT_SUM_H_
