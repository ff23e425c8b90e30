// How a checkpoint stores tensors of strings and of variants. Each function returns the tensor's
// checksum, which is not that of its bytes: it takes a length as a number of fixed width.
#ifndef TENSORD_LIB_IO_BUNDLE_OBJECTS_H_
#define TENSORD_LIB_IO_BUNDLE_OBJECTS_H_

#include <string_view>

#include "absl/crc/crc32c.h"
#include "absl/functional/function_ref.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"

namespace tensord {

// Gives `append` the bytes in order, a few at a time.
absl::StatusOr<absl::crc32c_t> EncodeBundleObjects(
    const Tensor& tensor, absl::FunctionRef<absl::Status(std::string_view)> append);

// Sets the elements of `tensor`. DATA_LOSS unless `bytes` are exactly that many.
absl::StatusOr<absl::crc32c_t> DecodeBundleObjects(std::string_view bytes, Tensor& tensor);

}  // namespace tensord

#endif  // TENSORD_LIB_IO_BUNDLE_OBJECTS_H_
