#ifndef TENSORD_LIB_KERNELS_STORAGE_CHECKPOINT_REQUEST_H_
#define TENSORD_LIB_KERNELS_STORAGE_CHECKPOINT_REQUEST_H_

#include <optional>
#include <string>
#include <vector>

#include "tensord/lib/framework/context.h"
#include "tensord/lib/io/tensor_slice.h"
#include "tensord/platform/status.h"

namespace tensord {

// The first inputs of a save or a restore, which say what goes where.
struct CheckpointRequest {
  static constexpr int kNumInputs = 3;

  struct Item {
    // All of a tensor of this shape, if no slice was given.
    TensorSlice SliceOf(const Shape& shape) const { return slice.value_or(TensorSlice(shape)); }

    std::string name;
    std::optional<TensorSlice> slice;
  };

  // The inputs may be references.
  static absl::StatusOr<CheckpointRequest> Parse(const Context& context, int num_items);

  std::string prefix;
  std::vector<Item> items;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STORAGE_CHECKPOINT_REQUEST_H_
