#ifndef TENSORD_LIB_KERNELS_INPUT_BATCH_PARSER_H_
#define TENSORD_LIB_KERNELS_INPUT_BATCH_PARSER_H_

#include <cstdint>
#include <vector>

#include "tensord/lib/framework/shape.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/kernels/input/example_batch.h"
#include "tensord/lib/kernels/input/feature_set.h"
#include "tensord/platform/status.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// The base of the parsers of features and of feature lists. A first pass locates and counts every
// value, each result is then allocated at its final size, and a second pass decodes into place. So
// no value is copied twice, and both passes are parallel over the examples.
class BatchParser {
 public:
  virtual ~BatchParser() = default;

  absl::StatusOr<std::vector<Tensor>> Parse(ThreadPool& pool) &&;

 protected:
  // Where one feature's results go.
  struct Column {
    void* values = nullptr;
    int64_t* indices = nullptr;  // If sparse.
    int64_t width = 0;           // If dense, the elements of each example.
  };

  // The results start with all the sparse indices, sparse values and sparse shapes.
  BatchParser(const FeatureSet& features, const ExampleBatch& batch, int num_results);

  // The two passes, each called for different examples from several threads.
  virtual absl::Status Scan(int64_t example) = 0;
  virtual absl::Status Fill(int64_t example) = 0;

  // Between the passes, one of these is called for each feature.
  virtual absl::Status AllocateSparse(int f) = 0;
  virtual absl::Status AllocateDense(int f) = 0;
  virtual absl::Status AllocateRagged(int f) = 0;

  // Makes `results_[result]` the values of feature `f`.
  absl::Status AllocateValues(int f, int result, Shape shape);
  // The three results of a sparse feature. `example_shape` is its dense shape without the batch.
  absl::Status AllocateSparseTensor(int f, int64_t num_values, Shape example_shape);

  const FeatureSet& features_;
  const FeatureSpecs& specs_;
  const ExampleBatch& batch_;
  std::vector<Column> columns_;
  std::vector<Tensor> results_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_INPUT_BATCH_PARSER_H_
