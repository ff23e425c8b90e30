// PNG images, through libpng.
#ifndef TENSORD_LIB_KERNELS_IMAGE_PNG_H_
#define TENSORD_LIB_KERNELS_IMAGE_PNG_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"

namespace tensord {

// `pixels` is [height, width, channels] of uint8 or uint16, and not empty. One to four channels are
// gray, gray with alpha, RGB and RGBA. `compression` is zlib's level, or -1 for its default.
absl::StatusOr<std::string> EncodePng(const Tensor& pixels, int compression = -1);

// Gives such pixels, converted to `dtype` and to that many channels; zero keeps the image's own.
// A damaged image is INVALID_ARGUMENT.
absl::StatusOr<Tensor> DecodePng(std::string_view bytes, int channels, DataType dtype);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_IMAGE_PNG_H_
