// JPEG images, through libjpeg-turbo. Pixels are uint8 of shape [height, width, channels].
#ifndef TENSORD_LIB_KERNELS_IMAGE_JPEG_H_
#define TENSORD_LIB_KERNELS_IMAGE_JPEG_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tensord/lib/framework/shape.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"

namespace tensord {

struct JpegDecoding {
  struct Window {
    int64_t y;
    int64_t x;
    int64_t height;
    int64_t width;
  };

  int channels = 0;  // 1 or 3, or zero for the image's own.
  int ratio = 1;     // Shrinks each side by 1, 2, 4 or 8.
  bool has_fancy_upscaling = true;
  bool has_accurate_dct = false;
  std::optional<Window> crop;  // Of the shrunken image.
  // For a truncated image: whether to decode it as if it ended properly; and if not, the share of
  // its rows that must be there. The rest are black.
  bool recovers = false;
  float acceptable_fraction = 1;
};

// A damaged image is INVALID_ARGUMENT, as is one of 512 MiB or more.
absl::StatusOr<Tensor> DecodeJpeg(std::string_view bytes, const JpegDecoding& options);
// Reads the header only.
absl::StatusOr<Shape> ReadJpegShape(std::string_view bytes);

struct JpegEncoding {
  int quality = 95;
  bool is_progressive = false;
  bool optimizes_size = false;
  bool downsamples_chroma = true;
  bool is_density_per_cm = false;  // Or else per inch.
  int x_density = 300;
  int y_density = 300;
  std::string xmp_metadata;
};

// `pixels` has rank 3, and 1 or 3 channels.
absl::StatusOr<std::string> EncodeJpeg(const Tensor& pixels, const JpegEncoding& options);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_IMAGE_JPEG_H_
