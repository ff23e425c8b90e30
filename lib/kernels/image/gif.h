// GIF images, through giflib.
#ifndef TENSORD_LIB_KERNELS_IMAGE_GIF_H_
#define TENSORD_LIB_KERNELS_IMAGE_GIF_H_

#include <cstdint>
#include <string_view>

#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"

namespace tensord {

// Gives the first `max_frames` frames, as uint8 of shape [frames, height, width, 3]. As in stock,
// the canvas has the size of the largest frame and starts black, and each frame is drawn over the
// last. A damaged image is INVALID_ARGUMENT.
absl::StatusOr<Tensor> DecodeGif(std::string_view bytes, int64_t max_frames);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_IMAGE_GIF_H_
