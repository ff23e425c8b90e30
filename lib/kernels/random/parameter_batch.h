#ifndef TENSORD_LIB_KERNELS_RANDOM_PARAMETER_BATCH_H_
#define TENSORD_LIB_KERNELS_RANDOM_PARAMETER_BATCH_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// The parameters of many distributions, and room for as many samples of each. The samples' shape
// ends with the parameters', so sample i of distribution j is element `i * size() + j`.
struct ParameterBatch {
  // Whether an op's input `shape` is that of the result, or only of its leading axes.
  enum class Dims { kWhole, kLeading };

  // Broadcasts the parameters against each other. They and the samples get the type `dtype`.
  static absl::StatusOr<ParameterBatch> Read(ThreadPool& pool, const Tensor& dims, Dims meaning,
                                             absl::Span<const Tensor> parameters, DataType dtype);

  int64_t size() const { return parameters[0].num_elements(); }
  int64_t samples_each() const { return size() == 0 ? 0 : samples.num_elements() / size(); }

  std::vector<Tensor> parameters;
  Tensor samples;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_RANDOM_PARAMETER_BATCH_H_
