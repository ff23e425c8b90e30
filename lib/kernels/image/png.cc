#include "tensord/lib/kernels/image/png.h"

#include <png.h>

#include <csetjmp>
#include <cstddef>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"

namespace tensord {
namespace {

// Stock's limits.
constexpr uint32_t kMaxSide = (1 << 27) - 1;
constexpr int64_t kMaxPixels = (1 << 29) - 1;
// Deflate gives at most 1032 bytes for one, and a byte holds at most 8 pixels.
constexpr int64_t kMaxPixelsPerByte = int64_t{1032} * 8;

constexpr int kColorTypes[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                               PNG_COLOR_TYPE_RGB_ALPHA};

[[noreturn]] void OnError(png_structp png, const char* message) {
  *static_cast<std::string*>(png_get_error_ptr(png)) = message;
  png_longjmp(png, 1);
}

void OnWarning(png_structp /*png*/, const char* /*message*/) {}

// libpng reports an error by jumping out of `calls`, which must hold nothing with a destructor.
bool Succeeds(png_structp png, absl::FunctionRef<void()> calls) {
  if (setjmp(png_jmpbuf(png)) != 0) return false;  // NOLINT(cert-err52-cpp)
  calls();
  return true;
}

void AppendBytes(png_structp png, png_bytep data, size_t size) {
  static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<char*>(data), size);
}

void TakeBytes(png_structp png, png_bytep data, size_t size) {
  auto& bytes = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (bytes.size() < size) png_error(png, "the data ends early");
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(data), size));
}

int OwnChannels(png_structp png, png_infop info) {
  if (png_get_color_type(png, info) != PNG_COLOR_TYPE_PALETTE) return png_get_channels(png, info);
  return png_get_valid(png, info, PNG_INFO_tRNS) != 0 ? 4 : 3;
}

void RequestConversions(png_structp png, png_infop info, int channels, DataType dtype) {
  const int color_type = png_get_color_type(png, info);
  const bool has_color = (color_type & PNG_COLOR_MASK_COLOR) != 0;
  if (color_type == PNG_COLOR_TYPE_PALETTE) png_set_palette_to_rgb(png);
  if (!has_color) png_set_expand_gray_1_2_4_to_8(png);
  if (channels < 3 && has_color) png_set_rgb_to_gray(png, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
  if (channels >= 3 && !has_color) png_set_gray_to_rgb(png);
  if (channels % 2 == 1) {
    png_set_strip_alpha(png);
  } else if (png_get_valid(png, info, PNG_INFO_tRNS) != 0) {
    png_set_tRNS_to_alpha(png);
  } else if ((color_type & PNG_COLOR_MASK_ALPHA) == 0) {
    png_set_add_alpha(png, 0xFFFF, PNG_FILLER_AFTER);
  }
  if (dtype == DataType::kUint8) {
    png_set_strip_16(png);
  } else if (png_get_bit_depth(png, info) == 16) {
    png_set_swap(png);
  }
}

// Stretches `count` samples of 8 bits over 16, in place.
void WidenSamples(uint8_t* samples, int64_t count) {
  for (int64_t i = count - 1; i >= 0; --i) samples[2 * i] = samples[2 * i + 1] = samples[i];
}

}  // namespace

absl::StatusOr<std::string> EncodePng(const Tensor& pixels, int compression) {
  const bool is_wide = pixels.dtype() == DataType::kUint16;
  if (!is_wide && pixels.dtype() != DataType::kUint8) return UnsupportedType(pixels.dtype());
  if (pixels.rank() != 3 || pixels.num_elements() == 0 || pixels.dim(0) > kMaxSide ||
      pixels.dim(1) > kMaxSide || pixels.dim(2) > 4) {
    return InvalidArgument("image must be [height, width, channels] with 1, 2, 3, or 4 channels, ",
                           "got ", pixels.shape());
  }
  std::string error = "out of memory";
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, &error, OnError, OnWarning);
  png_infop info = png_create_info_struct(png);
  const absl::Cleanup destroy = [&] { png_destroy_write_struct(&png, &info); };
  std::string bytes;
  const auto write = [&] {
    png_set_write_fn(png, &bytes, AppendBytes, [](png_structp) {});
    png_set_user_limits(png, kMaxSide, kMaxSide);
    png_set_compression_level(png, compression);
    png_set_compression_mem_level(png, 9);
    png_set_IHDR(png, info, pixels.dim(1), pixels.dim(0), is_wide ? 16 : 8,
                 kColorTypes[pixels.dim(2) - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, info);
    if (is_wide) png_set_swap(png);
    const size_t row_bytes = pixels.num_bytes() / pixels.dim(0);
    for (int64_t y = 0; y < pixels.dim(0); ++y) {
      png_write_row(png, pixels.data<uint8_t>() + y * row_bytes);
    }
    png_write_end(png, nullptr);
  };
  if (info == nullptr || !Succeeds(png, write)) return Internal("PNG encoding failed: ", error);
  return bytes;
}

absl::StatusOr<Tensor> DecodePng(std::string_view bytes, int channels, DataType dtype) {
  const auto size = static_cast<int64_t>(bytes.size());
  std::string error = "out of memory";
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &error, OnError, OnWarning);
  png_infop info = png_create_info_struct(png);
  const absl::Cleanup destroy = [&] { png_destroy_read_struct(&png, &info, nullptr); };
  int passes = 0;
  const auto read_header = [&] {
    png_set_read_fn(png, &bytes, TakeBytes);
    png_read_info(png, info);
    if (channels == 0) channels = OwnChannels(png, info);
    RequestConversions(png, info, channels, dtype);
    passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
  };
  if (info == nullptr || !Succeeds(png, read_header)) {
    return InvalidArgument("Invalid PNG. Failed to read its header: ", error);
  }
  const int64_t height = png_get_image_height(png, info);
  const int64_t width = png_get_image_width(png, info);
  if (height * width > kMaxPixels || height * width > size * kMaxPixelsPerByte) {
    return InvalidArgument("PNG size too large: ", width, " by ", height, " in ", size, " bytes");
  }
  ASSIGN_OR_RETURN(Tensor pixels, Tensor::Allocate(dtype, {height, width, channels}));
  const size_t row_bytes = png_get_rowbytes(png, info);
  const bool needs_widening = dtype == DataType::kUint16 && png_get_bit_depth(png, info) == 8;
  if (row_bytes * height * (needs_widening ? 2 : 1) != pixels.num_bytes()) {
    return InvalidArgument("Invalid PNG. It cannot be converted to ", channels, " channels");
  }
  const auto read_pixels = [&] {
    for (int pass = 0; pass < passes; ++pass) {
      for (int64_t y = 0; y < height; ++y) {
        png_read_row(png, pixels.mutable_data<uint8_t>() + y * row_bytes, nullptr);
      }
    }
    png_read_end(png, nullptr);
  };
  if (!Succeeds(png, read_pixels)) {
    return InvalidArgument("Invalid PNG data, size ", size, ": ", error);
  }
  if (needs_widening) WidenSamples(pixels.mutable_data<uint8_t>(), pixels.num_elements());
  return pixels;
}

}  // namespace tensord
