#ifndef TENSORD_LIB_KERNELS_DATA_MAP_FUNCTION_H_
#define TENSORD_LIB_KERNELS_DATA_MAP_FUNCTION_H_

#include <cstdint>

#include "tensord/lib/kernels/data/dataset_op.h"

namespace tensord {

// The function "f" of a map or a scan, whose OUT_OF_RANGE ends the sequence unless the node has
// `preserve_cardinality`.
class MapFunction {
 public:
  explicit MapFunction(DatasetArgs& args);

  // The cardinality of the results, given that of the arguments.
  int64_t Cardinality(int64_t of_source) const {
    return preserves_cardinality_ ? of_source : Dataset::kUnknown;
  }

  // Replaces `element` with the results, or returns false to end the sequence.
  absl::StatusOr<bool> operator()(IteratorContext& context, Element& element) const;

 private:
  DatasetFunction function_;
  bool preserves_cardinality_;
};

// The input "num_parallel_calls": a positive number, or kAutotune.
int64_t ReadParallelism(DatasetArgs& args);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_MAP_FUNCTION_H_
