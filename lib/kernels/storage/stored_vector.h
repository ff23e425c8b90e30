#ifndef TENSORD_LIB_KERNELS_STORAGE_STORED_VECTOR_H_
#define TENSORD_LIB_KERNELS_STORAGE_STORED_VECTOR_H_

#include <memory>
#include <utility>

#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/io/bundle_reader.h"
#include "tensord/platform/mutex.h"

namespace tensord {

// A checkpoint that stays open after its restore op, so that no later save can replace its files.
struct OpenCheckpoint {
  explicit OpenCheckpoint(BundleReader reader) : reader(std::move(reader)) {}

  Mutex mu;  // For those who read once the op has ended.
  BundleReader reader;
};

// Verifies a tensor, and gives a TensorToRestore (streamed_tensor.h) for it. It blocks.
absl::StatusOr<Tensor> StreamFrom(std::shared_ptr<OpenCheckpoint> checkpoint,
                                  const BundleReader::Stored& stored);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STORAGE_STORED_VECTOR_H_
