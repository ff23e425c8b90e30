#include "tensord/lib/framework/tensor_footprint.h"

#include <string>

#include "tensord/platform/memory_limit.h"

namespace tensord {

size_t ContentBytes(const Tensor& tensor) {
  if (tensor.dtype() != DataType::kString) return tensor.num_bytes();
  size_t bytes = 0;
  for (const std::string& text : tensor.span<std::string>()) bytes += text.size();
  return bytes;
}

absl::Status CheckRoomFor(absl::Span<const Tensor> tensors, std::string_view action) {
  constexpr size_t kBytesPerTensor = 256;  // The smallest block, and the Tensor that holds it.
  size_t bytes = 0;
  for (const Tensor& tensor : tensors) bytes += kBytesPerTensor + ContentBytes(tensor);
  return HasRoomFor(static_cast<double>(bytes)) ? absl::OkStatus() : OutOfMemory(action);
}

}  // namespace tensord
