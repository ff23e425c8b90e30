// What TensorBoard shows of a tensor. Each function checks its inputs, and adds to a Summary.
#ifndef TENSORD_LIB_KERNELS_STORAGE_SUMMARY_VALUES_H_
#define TENSORD_LIB_KERNELS_STORAGE_SUMMARY_VALUES_H_

#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"
#include "tensord/platform/thread_pool.h"
#include "tensord/protobuf/event.pb.h"

namespace tensord {

// A value that has only its tag so far.
absl::StatusOr<tensorflow::Summary::Value*> AddTagged(const Tensor& tag,
                                                      tensorflow::Summary& summary);

// One value for each tag.
absl::Status AddScalars(const Tensor& tags, const Tensor& values, ThreadPool& pool,
                        tensorflow::Summary& summary);

// The values must be finite. Buckets are stock's: each is a tenth wider than the one nearer zero.
absl::Status AddHistogram(const Tensor& tag, const Tensor& values, ThreadPool& pool,
                          tensorflow::Summary& summary);

// `metadata` is a serialized SummaryMetadata, or empty.
absl::Status AddTensor(const Tensor& tag, const Tensor& tensor, const Tensor& metadata,
                       tensorflow::Summary& summary);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STORAGE_SUMMARY_VALUES_H_
