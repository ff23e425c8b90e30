#ifndef TENSORD_LIB_KERNELS_INPUT_FEATURE_LIST_PARSER_H_
#define TENSORD_LIB_KERNELS_INPUT_FEATURE_LIST_PARSER_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/kernels/input/example_batch.h"
#include "tensord/lib/kernels/input/feature_set.h"
#include "tensord/platform/status.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// Parses the feature lists of SequenceExamples. `may_be_missing(i)` says whether an example may
// lack the i-th dense one, which is then empty.
//
// The results are ParseSequenceExampleV2's: all the sparse indices, sparse values, sparse shapes,
// dense values, dense lengths, ragged values, outer splits, and inner splits.
absl::StatusOr<std::vector<Tensor>> ParseFeatureLists(const FeatureSet& features,
                                                      const ExampleBatch& batch,
                                                      absl::FunctionRef<bool(int)> may_be_missing,
                                                      ThreadPool& pool);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_INPUT_FEATURE_LIST_PARSER_H_
