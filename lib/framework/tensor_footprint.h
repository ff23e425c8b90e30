// The memory limit for what holds or copies tensors. Tensor::Allocate alone would miss the text of
// strings, and any number of scalars.
#ifndef TENSORD_LIB_FRAMEWORK_TENSOR_FOOTPRINT_H_
#define TENSORD_LIB_FRAMEWORK_TENSOR_FOOTPRINT_H_

#include <cstddef>
#include <string_view>

#include "absl/types/span.h"
#include "tensord/lib/framework/tensor.h"

namespace tensord {

// The bytes of a tensor's elements, or for strings those of their text.
size_t ContentBytes(const Tensor& tensor);

// RESOURCE_EXHAUSTED unless the task has room for copies of these. `action` is as for OutOfMemory.
absl::Status CheckRoomFor(absl::Span<const Tensor> tensors, std::string_view action);

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_TENSOR_FOOTPRINT_H_
