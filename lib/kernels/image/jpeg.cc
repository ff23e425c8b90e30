#include "tensord/lib/kernels/image/jpeg.h"

#include <algorithm>
#include <csetjmp>
#include <cstddef>
#include <cstdio>
#include <cstring>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "jpeglib.h"

namespace tensord {
namespace {

constexpr int64_t kMaxSamples = int64_t{1} << 29;  // Stock's limit.
// A few bytes of progressive JPEG can ask for gigabytes of coefficients, or for endless scans.
constexpr int64_t kMaxWorkingBytes = 3 * kMaxSamples;
constexpr int kMaxScans = 500;

// libjpeg reports an error by jumping out of the call.
class ErrorTrap : public jpeg_error_mgr {
 public:
  ErrorTrap() {
    jpeg_std_error(this);
    error_exit = [](j_common_ptr info) {
      char text[JMSG_LENGTH_MAX];
      info->err->format_message(info, text);
      Raise(info, text);
    };
    output_message = [](j_common_ptr /*info*/) {};
  }

  [[noreturn]] static void Raise(j_common_ptr info, const char* message) {
    auto& trap = *static_cast<ErrorTrap*>(info->err);
    trap.message_ = message;
    std::longjmp(trap.way_out_, 1);  // NOLINT(cert-err52-cpp)
  }

  // `calls` must hold nothing with a destructor.
  absl::Status Run(absl::FunctionRef<void()> calls) {
    if (setjmp(way_out_) != 0) return InvalidArgument(message_);  // NOLINT(cert-err52-cpp)
    calls();
    return absl::OkStatus();
  }

 private:
  std::jmp_buf way_out_;
  std::string message_;
};

// At the end of the bytes it suspends the decoder, or pretends that the image ends there.
struct ByteSource : jpeg_source_mgr {
  ByteSource(std::string_view bytes, bool recovers) : jpeg_source_mgr() {
    next_input_byte = reinterpret_cast<const JOCTET*>(bytes.data());
    bytes_in_buffer = bytes.size();
    init_source = term_source = [](j_decompress_ptr /*info*/) {};
    fill_input_buffer = recovers ? GiveEndMarker : Suspend;
    skip_input_data = Skip;
    resync_to_restart = jpeg_resync_to_restart;
  }

  static boolean Suspend(j_decompress_ptr /*info*/) { return FALSE; }
  static boolean GiveEndMarker(j_decompress_ptr info) {
    static constexpr JOCTET kMarker[] = {0xFF, JPEG_EOI};
    info->src->next_input_byte = kMarker;
    info->src->bytes_in_buffer = sizeof kMarker;
    return TRUE;
  }
  static void Skip(j_decompress_ptr info, long count) {  // NOLINT(google-runtime-int)
    const size_t skipped = std::min<size_t>(std::max(count, 0L), info->src->bytes_in_buffer);
    info->src->next_input_byte += skipped;
    info->src->bytes_in_buffer -= skipped;
  }
};

// Adobe's programs store the inks inverted.
void CmykToRgb(const uint8_t* cmyk, int64_t width, bool is_inverted, uint8_t* rgb) {
  const int flip = is_inverted ? 0 : 255;
  for (int64_t x = 0; x < width; ++x, cmyk += 4) {
    for (int c = 0; c < 3; ++c) *rgb++ = (cmyk[c] ^ flip) * (cmyk[3] ^ flip) / 255;
  }
}

class Decoder {
 public:
  Decoder(std::string_view bytes, bool recovers) : source_(bytes, recovers) {
    info_.err = &trap_;
    progress_.progress_monitor = [](j_common_ptr info) {
      if (reinterpret_cast<j_decompress_ptr>(info)->input_scan_number > kMaxScans) {
        ErrorTrap::Raise(info, "it has too many scans");
      }
    };
  }
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() { jpeg_destroy_decompress(&info_); }

  absl::StatusOr<Shape> ReadHeader() {
    RETURN_IF_ERROR(trap_.Run([&] {
      jpeg_create_decompress(&info_);
      info_.src = &source_;
      info_.progress = &progress_;
      info_.mem->max_memory_to_use = kMaxWorkingBytes;
      RaiseUnless(jpeg_read_header(&info_, TRUE) == JPEG_HEADER_OK);
    }));
    return Shape{info_.image_height, info_.image_width, info_.num_components};
  }

  absl::StatusOr<Tensor> Decode(const JpegDecoding& options) {
    RETURN_IF_ERROR(ReadHeader().status());
    const int channels =
        options.channels != 0 ? options.channels : std::min(info_.num_components, 3);
    RETURN_IF_ERROR(Configure(options, channels));
    const int64_t height = info_.output_height;
    const int64_t width = info_.output_width;
    if (height * width * info_.num_components >= kMaxSamples) {
      return InvalidArgument("the image is too large: ", width, " by ", height);
    }
    const JpegDecoding::Window window =
        options.crop.value_or(JpegDecoding::Window{0, 0, height, width});
    if (window.y < 0 || window.x < 0 || window.height <= 0 || window.width <= 0 ||
        window.y + window.height > height || window.x + window.width > width) {
      return InvalidArgument("the window is empty or not within ", width, " by ", height);
    }
    ASSIGN_OR_RETURN(Tensor pixels,
                     Tensor::Allocate(DataType::kUint8, {window.height, window.width, channels}));
    ASSIGN_OR_RETURN(const int64_t rows, ReadRows(window, pixels));
    if (rows < window.height &&
        !(static_cast<float>(rows) >=
          options.acceptable_fraction * static_cast<float>(window.height))) {
      return InvalidArgument("the data ends after ", rows, " of ", window.height, " rows");
    }
    std::fill(pixels.mutable_data() + rows * window.width * channels,
              pixels.mutable_data() + pixels.num_bytes(), 0);
    return pixels;
  }

 private:
  void RaiseUnless(bool had_enough_bytes) {
    if (!had_enough_bytes)
      ErrorTrap::Raise(reinterpret_cast<j_common_ptr>(&info_), "the data ends early");
  }

  absl::Status Configure(const JpegDecoding& options, int channels) {
    if (channels != 1 && channels != 3) return InvalidArgument("it has ", channels, " channels");
    const bool has_inks = info_.jpeg_color_space == JCS_CMYK || info_.jpeg_color_space == JCS_YCCK;
    info_.out_color_space = channels == 1 ? JCS_GRAYSCALE : has_inks ? JCS_CMYK : JCS_RGB;
    info_.do_fancy_upsampling = options.has_fancy_upscaling ? TRUE : FALSE;
    info_.scale_denom = options.ratio * info_.scale_num;
    info_.dct_method = options.has_accurate_dct ? JDCT_ISLOW : JDCT_IFAST;
    return trap_.Run([&] { jpeg_calc_output_dimensions(&info_); });
  }

  // Returns how many rows there were bytes for.
  absl::StatusOr<int64_t> ReadRows(const JpegDecoding::Window& window, Tensor& pixels) {
    const int64_t row_bytes = window.width * pixels.dim(2);
    std::vector<uint8_t> line(size_t{info_.output_width} * 4);
    int64_t rows = 0;
    RETURN_IF_ERROR(trap_.Run([&] {
      RaiseUnless(jpeg_start_decompress(&info_) != FALSE);
      // The library widens the window to the left, up to the edge of a block.
      auto left = static_cast<JDIMENSION>(window.x);
      auto width = static_cast<JDIMENSION>(window.width);
      if (width < info_.output_width) jpeg_crop_scanline(&info_, &left, &width);
      if (window.y > 0) SkipRows(window.y);
      const uint8_t* wanted = line.data() + (window.x - left) * info_.output_components;
      for (JSAMPROW next = line.data();
           rows < window.height && jpeg_read_scanlines(&info_, &next, 1) == 1; ++rows) {
        uint8_t* const row = pixels.mutable_data<uint8_t>() + rows * row_bytes;
        if (info_.out_color_space == JCS_CMYK) {
          CmykToRgb(wanted, window.width, info_.saw_Adobe_marker != FALSE, row);
        } else {
          std::memcpy(row, wanted, row_bytes);
        }
      }
    }));
    return rows;
  }

  // Skipping cannot be suspended, so running out of bytes meanwhile has to be an error.
  void SkipRows(JDIMENSION count) {
    const auto fill = source_.fill_input_buffer;
    if (fill == ByteSource::Suspend) {
      source_.fill_input_buffer = [](j_decompress_ptr info) -> boolean {
        ErrorTrap::Raise(reinterpret_cast<j_common_ptr>(info), "the data ends above the window");
      };
    }
    jpeg_skip_scanlines(&info_, count);
    source_.fill_input_buffer = fill;
  }

  ErrorTrap trap_;
  ByteSource source_;
  jpeg_progress_mgr progress_ = {};
  jpeg_decompress_struct info_ = {};
};

struct StringDestination : jpeg_destination_mgr {
  StringDestination() : jpeg_destination_mgr() {
    init_destination = [](j_compress_ptr info) { Grow(info); };
    empty_output_buffer = Grow;
    term_destination = [](j_compress_ptr info) {
      auto& self = *static_cast<StringDestination*>(info->dest);
      self.bytes.resize(self.bytes.size() - self.free_in_buffer);
    };
  }

  static boolean Grow(j_compress_ptr info) {
    auto& self = *static_cast<StringDestination*>(info->dest);
    const size_t used = self.bytes.size();
    self.free_in_buffer = std::max<size_t>(used, 4096);
    self.bytes.resize(used + self.free_in_buffer);
    self.next_output_byte = reinterpret_cast<JOCTET*>(self.bytes.data()) + used;
    return TRUE;
  }

  std::string bytes;
};

void Configure(const Shape& shape, const JpegEncoding& options, jpeg_compress_struct& info) {
  info.image_height = std::min<int64_t>(shape[0], JPEG_MAX_DIMENSION + 1);
  info.image_width = std::min<int64_t>(shape[1], JPEG_MAX_DIMENSION + 1);
  info.input_components = static_cast<int>(shape[2]);
  info.in_color_space = shape[2] == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&info);
  info.optimize_coding = options.optimizes_size ? TRUE : FALSE;
  info.density_unit = options.is_density_per_cm ? 2 : 1;
  info.X_density = options.x_density;
  info.Y_density = options.y_density;
  jpeg_set_quality(&info, options.quality, TRUE);
  if (options.is_progressive) jpeg_simple_progression(&info);
  if (!options.downsamples_chroma)
    info.comp_info[0].h_samp_factor = info.comp_info[0].v_samp_factor = 1;
}

}  // namespace

absl::StatusOr<Tensor> DecodeJpeg(std::string_view bytes, const JpegDecoding& options) {
  absl::StatusOr<Tensor> pixels = Decoder(bytes, options.recovers).Decode(options);
  if (!absl::IsInvalidArgument(pixels.status())) return pixels;
  return WithPrefix("Invalid JPEG data or crop window: ", pixels.status());
}

absl::StatusOr<Shape> ReadJpegShape(std::string_view bytes) {
  absl::StatusOr<Shape> shape = Decoder(bytes, /*recovers=*/false).ReadHeader();
  if (shape.ok()) return shape;
  return WithPrefix("Invalid JPEG data: ", shape.status());
}

absl::StatusOr<std::string> EncodeJpeg(const Tensor& pixels, const JpegEncoding& options) {
  const std::string xmp = std::string("http://ns.adobe.com/xap/1.0/") + '\0' + options.xmp_metadata;
  ErrorTrap trap;
  StringDestination destination;
  jpeg_compress_struct info = {};
  info.err = &trap;
  const absl::Cleanup destroy = [&] { jpeg_destroy_compress(&info); };
  const absl::Status status = trap.Run([&] {
    jpeg_create_compress(&info);
    info.dest = &destination;
    Configure(pixels.shape(), options, info);
    jpeg_start_compress(&info, TRUE);
    if (!options.xmp_metadata.empty()) {
      jpeg_write_marker(&info, JPEG_APP0 + 1, reinterpret_cast<const JOCTET*>(xmp.data()),
                        xmp.size());
    }
    for (int64_t y = 0; y < pixels.dim(0); ++y) {
      auto* row = const_cast<uint8_t*>(pixels.data<uint8_t>()) + y * pixels.dim(1) * pixels.dim(2);
      jpeg_write_scanlines(&info, &row, 1);
    }
    jpeg_finish_compress(&info);
  });
  if (!status.ok()) return Internal("JPEG encoding failed: ", status.message());
  return std::move(destination.bytes);
}

}  // namespace tensord
