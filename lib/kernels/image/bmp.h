// BMP images without compression, whose pixels lie in the file as they are.
#ifndef TENSORD_LIB_KERNELS_IMAGE_BMP_H_
#define TENSORD_LIB_KERNELS_IMAGE_BMP_H_

#include <string_view>

#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"

namespace tensord {

// Gives uint8 of shape [height, width, channels]. `channels` is 3 or 4, or zero for the image's
// own: for an image of 8 bits that is one, the index in its palette. A damaged image is
// INVALID_ARGUMENT.
absl::StatusOr<Tensor> DecodeBmp(std::string_view bytes, int channels);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_IMAGE_BMP_H_
