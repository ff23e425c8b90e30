// For kernels that convert their whole input to a wider type (compute_type.h). Running them on a
// part of a large batch at a time keeps the wide copy small.
#ifndef TENSORD_LIB_KERNELS_MATH_IN_BATCHES_H_
#define TENSORD_LIB_KERNELS_MATH_IN_BATCHES_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "tensord/lib/framework/kernel.h"
#include "tensord/lib/kernels/math/compute_type.h"

namespace tensord {

inline constexpr int64_t kElementsInBatchPart = int64_t{1} << 21;

// The positions [begin, end) of a first axis that has `batch_size`.
struct BatchPart {
  bool is_whole() const { return end - begin == batch_size; }

  Tensor Of(const Tensor& batch) const { return batch.Rows(begin, end); }
  Shape Of(Shape batch) const {
    batch[0] = end - begin;
    return batch;
  }

  // Copies this part's result to its place in `batch`, which the first part allocates.
  absl::Status Store(Tensor result, Tensor& batch) const;

  int64_t begin;
  int64_t end;
  int64_t batch_size;
};

// Visits the parts in order, until one fails. `num_elements` is that of the largest tensor that the
// kernel widens. A batch that is small, or of a compute type, is a single part.
absl::Status ForEachBatchPart(DataType dtype, int64_t batch_size, int64_t num_elements,
                              absl::FunctionRef<absl::Status(BatchPart)> visit);

// The batch is the first `rank` axes of the first `num_inputs` inputs, and of every output.
struct BatchAxes {
  int num_inputs;
  int rank;  // Less than one if there is no batch.
};

template <int kInputs = 1>
BatchAxes FirstAxis(const Context& /*context*/) {
  return {kInputs, 1};
}

// The kernel then sees these axes as one.
template <int kInnerRank, int kInputs = 1>
BatchAxes AllButLastAxes(const Context& context) {
  return {kInputs, context.input(0).rank() - kInnerRank};
}

absl::Status ComputeInBatches(const Kernel& kernel, BatchAxes axes, Context& context);

// The kernel K, which must treat each member of the batch by itself, run on one part at a time.
template <typename K, BatchAxes (*kAxes)(const Context&) = FirstAxis<>>
class InBatches {
 public:
  explicit InBatches(const Attrs& attrs) : kernel_(attrs) {}

  absl::Status operator()(Context& context, const Tensor& first) const {
    if (first.num_elements() <= kElementsInBatchPart ||
        ComputeType(first.dtype()) == first.dtype()) {
      return kernel_.Compute(context);
    }
    return ComputeInBatches(kernel_, kAxes(context), context);
  }

 private:
  BoundKernel<K> kernel_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_IN_BATCHES_H_
