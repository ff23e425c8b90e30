#ifndef TENSORD_LIB_KERNELS_INPUT_EXAMPLE_PARSER_H_
#define TENSORD_LIB_KERNELS_INPUT_EXAMPLE_PARSER_H_

#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/kernels/input/example_batch.h"
#include "tensord/lib/kernels/input/feature_set.h"
#include "tensord/platform/status.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// Parses the features of Examples, or the context of SequenceExamples. Of a key that an example has
// twice, the last counts.
//
// `defaults` has a tensor for each dense feature: empty if the feature is required, and the one
// element to pad with if its length is variable. The results are ParseExampleV2's outputs: all the
// sparse indices, sparse values, sparse shapes, dense values, ragged values, and row splits.
absl::StatusOr<std::vector<Tensor>> ParseFeatures(const FeatureSet& features,
                                                  const ExampleBatch& batch,
                                                  absl::Span<const Tensor> defaults,
                                                  ThreadPool& pool);

// What ParseFeatures checks of `defaults`.
absl::Status CheckDefaults(const FeatureSpecs& specs, absl::Span<const Tensor> defaults);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_INPUT_EXAMPLE_PARSER_H_
