#ifndef TENSORD_LIB_KERNELS_STORAGE_SAVED_VALUES_H_
#define TENSORD_LIB_KERNELS_STORAGE_SAVED_VALUES_H_

#include <memory>
#include <variant>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/running_save.h"
#include "tensord/lib/framework/value_snapshot.h"
#include "tensord/lib/io/bundle_writer.h"
#include "tensord/lib/kernels/storage/checkpoint_request.h"
#include "tensord/lib/kernels/storage/streamed_tensor.h"

namespace tensord {

// What one SaveV2 writes: its tensors, and its variables as they all were at one moment, and its
// growing tables as they were just after. Training goes on meanwhile, and nothing is copied. Calls
// block.
class SavedValues {
 public:
  // Takes the inputs that follow the request's own.
  absl::Status Take(Context& context);
  // Lets go of each value once it is written, so that its updates are in place again.
  absl::Status Write(absl::Span<const CheckpointRequest::Item> items, BundleWriter& writer);

 private:
  const RunningSave running_;
  std::vector<std::variant<Tensor, ValueSnapshot, std::unique_ptr<TensorToSave::Stream>>> values_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STORAGE_SAVED_VALUES_H_
