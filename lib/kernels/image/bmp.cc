#include "tensord/lib/kernels/image/bmp.h"

#include <cstdint>
#include <cstdlib>
#include <cstring>

namespace tensord {
namespace {

struct Header {
  int64_t pixels_offset;
  int64_t palette_offset;
  int64_t width;
  int64_t height;
  int64_t channels;
  bool is_top_down;

  int64_t row_bytes() const { return (width * channels + 3) / 4 * 4; }
};

absl::StatusOr<Header> ReadHeader(std::string_view bytes) {
  const auto size = static_cast<int64_t>(bytes.size());
  if (size < 32) {
    return InvalidArgument("Incomplete bmp content, requires at least 32 bytes to find the header",
                           " size, width, height, and bpp, got ", size);
  }
  const auto number_at = [&](int offset, auto number) -> int64_t {
    std::memcpy(&number, bytes.data() + offset, sizeof number);
    return number;
  };
  const int64_t bits = number_at(28, uint16_t{});
  if (bits != 8 && bits != 24 && bits != 32) {
    return InvalidArgument("A BMP image must have 8, 24 or 32 bits to a pixel, got ", bits);
  }
  // Method 3 only declares which bits hold which color.
  if (const int64_t method = number_at(30, uint16_t{}); method != 0 && method != 3) {
    return InvalidArgument("A BMP image must not be compressed, got method ", method);
  }
  const int64_t height = number_at(22, int32_t{});
  const Header header = {number_at(10, int32_t{}),
                         14 + number_at(14, int32_t{}),
                         number_at(18, int32_t{}),
                         std::abs(height),
                         bits / 8,
                         height < 0};
  if (header.width <= 0 || header.height == 0 || header.pixels_offset < 0 ||
      header.width * header.height >= int64_t{1} << 28) {
    return InvalidArgument("Invalid BMP header: ", header.width, " by ", header.height,
                           " pixels at byte ", header.pixels_offset);
  }
  if (const int64_t end = header.pixels_offset + header.height * header.row_bytes(); end > size) {
    return InvalidArgument("Incomplete bmp content, requires at least ", end, " bytes, got ", size,
                           ": they differ by ", size - end);
  }
  return header;
}

}  // namespace

absl::StatusOr<Tensor> DecodeBmp(std::string_view bytes, int channels) {
  ASSIGN_OR_RETURN(const Header header, ReadHeader(bytes));
  const int64_t depth = channels == 0 ? header.channels : channels;
  ASSIGN_OR_RETURN(Tensor image,
                   Tensor::Allocate(DataType::kUint8, {header.height, header.width, depth}));
  const auto* const file = reinterpret_cast<const uint8_t*>(bytes.data());
  const int64_t palette_size =
      header.palette_offset < 0 ? 0 : (header.pixels_offset - header.palette_offset) / 4;
  auto* out = image.mutable_data<uint8_t>();
  for (int64_t y = 0; y < header.height; ++y) {
    const int64_t row = header.is_top_down ? y : header.height - 1 - y;
    const uint8_t* in = file + header.pixels_offset + row * header.row_bytes();
    for (int64_t x = 0; x < header.width; ++x, in += header.channels, out += depth) {
      if (depth == 1) {
        *out = *in;
        continue;
      }
      const uint8_t gray[] = {*in, *in, *in};
      const uint8_t* bgr = in;
      if (header.channels == 1) {
        bgr = *in < palette_size ? file + header.palette_offset + 4 * *in : gray;
      }
      for (int c = 0; c < 3; ++c) out[c] = bgr[2 - c];
      if (depth == 4) out[3] = header.channels == 4 ? in[3] : 255;
    }
  }
  return image;
}

}  // namespace tensord
