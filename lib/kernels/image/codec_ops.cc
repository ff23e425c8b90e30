#include "tensord/lib/kernels/image/codec_ops.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/match.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/image/bmp.h"
#include "tensord/lib/kernels/image/gif.h"
#include "tensord/lib/kernels/image/jpeg.h"
#include "tensord/lib/kernels/image/png.h"

namespace tensord {
namespace {

absl::StatusOr<std::string_view> ReadContents(const Tensor& contents) {
  RETURN_IF_ERROR(CheckScalar(contents, "contents"));
  if (contents.scalar<std::string>().empty()) return InvalidArgument("Input is empty.");
  return contents.scalar<std::string>();
}

absl::StatusOr<std::string_view> FormatOf(std::string_view bytes) {
  if (absl::StartsWith(bytes, "\xFF\xD8\xFF")) return "JPEG";
  if (absl::StartsWith(bytes, "\x89PNG\r\n\x1A\n")) return "PNG";
  if (absl::StartsWith(bytes, "GIF8")) return "GIF";
  if (absl::StartsWith(bytes, "BM")) return "BMP";
  return InvalidArgument("Unknown image file format. One of JPEG, PNG, GIF, BMP required.");
}

template <typename From, typename To>
absl::StatusOr<Tensor> Scaled(const Tensor& pixels, To scale) {
  ASSIGN_OR_RETURN(Tensor scaled, Tensor::Allocate(DataTypeOf<To>(), pixels.shape()));
  std::transform(pixels.span<From>().begin(), pixels.span<From>().end(), scaled.mutable_data<To>(),
                 [scale](From sample) { return sample * scale; });
  return scaled;
}

// The ops for JPEG, PNG and GIF read any of the three, as files often bear the wrong extension.
class Decode {
 public:
  explicit Decode(const Attrs& attrs)
      : op_(attrs.op()),
        dtype_(attrs.Has("dtype") ? attrs.Type("dtype") : DataType::kUint8),
        expands_animations_(!attrs.Has("expand_animations") || attrs.Bool("expand_animations")) {
    const int64_t channels = attrs.Has("channels") ? attrs.Int("channels") : 3;
    if (channels < 0 || channels == 2 || channels > 4) {
      attrs.Reject(InvalidArgument("`channels` must be 0, 1, 3 or 4 but got ", channels));
    }
    options_.channels = static_cast<int>(channels);
    if (attrs.Has("ratio")) ReadJpegAttrs(attrs);
  }

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& contents) const {
    ASSIGN_OR_RETURN(const std::string_view bytes, ReadContents(contents));
    ASSIGN_OR_RETURN(const std::string_view format, FormatOf(bytes));
    if (IsCropping(context) && format != "JPEG") {
      return InvalidArgument("DecodeAndCropJpeg operation can run on JPEG only, but detected ",
                             format);
    }
    if (op_ != "DecodeImage" && (op_ == "DecodeBmp") != (format == "BMP")) {
      return InvalidArgument("Trying to decode ", format, " format using ", op_,
                             " op. Use `decode_image` instead.");
    }
    if (format == "GIF") return FromGif(bytes);
    if (format == "BMP") return FromBmp(bytes);
    ASSIGN_OR_RETURN(Tensor image, format == "PNG" ? FromPng(bytes) : FromJpeg(context, bytes));
    if (op_ != "DecodeGif") return image;
    return image.Reshaped({1, image.dim(0), image.dim(1), image.dim(2)});
  }

 private:
  static bool IsCropping(const Context& context) { return context.num_inputs() == 2; }

  absl::StatusOr<Tensor> FromBytes(Tensor pixels) const {
    if (dtype_ == DataType::kUint16) return Scaled<uint8_t, uint16_t>(pixels, 256);
    if (dtype_ == DataType::kFloat) return Scaled<uint8_t, float>(pixels, 1.0F / 255);
    return pixels;
  }

  void ReadJpegAttrs(const Attrs& attrs) {
    const int64_t ratio = attrs.Int("ratio");
    if (ratio != 1 && ratio != 2 && ratio != 4 && ratio != 8) {
      attrs.Reject(InvalidArgument("ratio must be 1, 2, 4, or 8, got ", ratio));
    }
    options_.ratio = static_cast<int>(ratio);
    options_.has_fancy_upscaling = attrs.Bool("fancy_upscaling");
    options_.recovers = attrs.Bool("try_recover_truncated");
    options_.acceptable_fraction = attrs.Float("acceptable_fraction");
    const std::string method = attrs.String("dct_method");
    options_.has_accurate_dct = method == "INTEGER_ACCURATE";
    if (!options_.has_accurate_dct && !method.empty() && method != "INTEGER_FAST") {
      attrs.Reject(
          InvalidArgument("dct_method must be one of {'', 'INTEGER_FAST', 'INTEGER_ACCURATE'}"));
    }
  }

  absl::StatusOr<Tensor> FromJpeg(const Context& context, std::string_view bytes) const {
    if (options_.channels == 4) return InvalidArgument("JPEG does not support 4 channels");
    JpegDecoding options = options_;
    if (IsCropping(context)) {
      if (context.input(1).shape() != Shape{4}) {
        return InvalidArgument("crop_window must have shape [4], got ", context.input(1).shape());
      }
      const Integers window(context.input(1));
      options.crop = {window[0], window[1], window[2], window[3]};
    }
    ASSIGN_OR_RETURN(Tensor pixels, DecodeJpeg(bytes, options));
    return FromBytes(std::move(pixels));
  }

  absl::StatusOr<Tensor> FromPng(std::string_view bytes) const {
    if (dtype_ != DataType::kFloat) return DecodePng(bytes, options_.channels, dtype_);
    ASSIGN_OR_RETURN(const Tensor pixels, DecodePng(bytes, options_.channels, DataType::kUint16));
    return Scaled<uint16_t, float>(pixels, 1.0F / 65535);
  }

  absl::StatusOr<Tensor> FromGif(std::string_view bytes) const {
    if (options_.channels != 0 && options_.channels != 3) {
      return InvalidArgument("channels must be 0 or 3 for GIF, got ", options_.channels);
    }
    const int64_t max_frames = expands_animations_ ? std::numeric_limits<int64_t>::max() : 1;
    ASSIGN_OR_RETURN(Tensor frames, DecodeGif(bytes, max_frames));
    if (op_ == "DecodeGif" || (op_ == "DecodeImage" && expands_animations_)) {
      return FromBytes(std::move(frames));
    }
    if (frames.dim(0) > 1) {
      return InvalidArgument("Got ", frames.dim(0), " frames, but animated gifs can only be ",
                             "decoded by tf.io.decode_gif or tf.io.decode_image");
    }
    return FromBytes(frames.Reshaped(frames.shape().Sub(1, 4)));
  }

  absl::StatusOr<Tensor> FromBmp(std::string_view bytes) const {
    if (options_.channels == 1) {
      return InvalidArgument("`channels` must be 0, 3 or 4 for BMP, but got 1");
    }
    ASSIGN_OR_RETURN(Tensor pixels, DecodeBmp(bytes, options_.channels));
    return FromBytes(std::move(pixels));
  }

  std::string op_;
  DataType dtype_;
  bool expands_animations_;
  JpegDecoding options_;
};

struct ExtractJpegShape {
  explicit ExtractJpegShape(const Attrs& attrs) : dtype(attrs.Type("output_type")) {}

  absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& contents) const {
    ASSIGN_OR_RETURN(const std::string_view bytes, ReadContents(contents));
    ASSIGN_OR_RETURN(const Shape shape, ReadJpegShape(bytes));
    return MakeIntegers(dtype, {shape.rank()}, shape.dims());
  }

  DataType dtype;
};

struct EncodePngOp {
  explicit EncodePngOp(const Attrs& attrs) : compression(attrs.Int("compression")) {
    if (compression < -1 || compression > 9) {
      attrs.Reject(InvalidArgument("compression should be in [-1,9], got ", compression));
    }
  }

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& images) const {
    if (images.rank() < 3 || images.num_elements() == 0) {
      return InvalidArgument(
          "Invalid image provided: it must be at least 3-dimensional and not empty, got ",
          images.shape());
    }
    const int batch_rank = images.rank() - 3;
    const Shape one = images.shape().Sub(batch_rank, images.rank());
    ASSIGN_OR_RETURN(Tensor output,
                     context.Allocate(DataType::kString, images.shape().Sub(0, batch_rank)));
    const Tensor rows = images.Reshaped({output.num_elements(), one.num_elements()});
    for (int64_t i = 0; i < output.num_elements(); ++i) {
      ASSIGN_OR_RETURN(output.mutable_data<std::string>()[i],
                       EncodePng(rows.Rows(i, i + 1).Reshaped(one), static_cast<int>(compression)));
    }
    return output;
  }

  int64_t compression;
};

absl::Status SetQuality(int64_t quality, JpegEncoding& options) {
  if (!InRange(quality, 101)) return InvalidArgument("quality must be in [0,100], got ", quality);
  options.quality = static_cast<int>(quality);
  return absl::OkStatus();
}

// `format` is "grayscale" or "rgb", or empty for either.
absl::StatusOr<Tensor> ToJpeg(const Tensor& image, std::string_view format,
                              const JpegEncoding& options) {
  if (image.rank() != 3) return InvalidArgument("image must be 3-dimensional, got ", image.shape());
  if (image.dim(2) != 1 && image.dim(2) != 3) {
    return InvalidArgument("image must have 1 or 3 channels, got ", image.shape());
  }
  if (!format.empty() && (format == "rgb") != (image.dim(2) == 3)) {
    return InvalidArgument("format ", format, " does not fit an image of shape ", image.shape());
  }
  ASSIGN_OR_RETURN(std::string bytes, EncodeJpeg(image, options));
  return Tensor::Scalar(std::move(bytes));
}

struct EncodeJpegOp {
  explicit EncodeJpegOp(const Attrs& attrs) : format(attrs.String("format")) {
    attrs.Reject(SetQuality(attrs.Int("quality"), options));
    options.is_progressive = attrs.Bool("progressive");
    options.optimizes_size = attrs.Bool("optimize_size");
    options.downsamples_chroma = attrs.Bool("chroma_downsampling");
    options.is_density_per_cm = attrs.String("density_unit") == "cm";
    options.x_density = static_cast<int>(attrs.Int("x_density"));
    options.y_density = static_cast<int>(attrs.Int("y_density"));
    options.xmp_metadata = attrs.String("xmp_metadata");
  }

  absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& image) const {
    return ToJpeg(image, format, options);
  }

  std::string format;
  JpegEncoding options;
};

struct EncodeJpegVariableQuality {
  absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& image,
                                    const Tensor& quality) const {
    ASSIGN_OR_RETURN(const int64_t value, ReadScalar(quality, "quality"));
    JpegEncoding options;
    RETURN_IF_ERROR(SetQuality(value, options));
    return ToJpeg(image, "", options);
  }
};

}  // namespace

void RegisterImageCodecOps(OpRegistry& ops) {
  ops.Add<Decode>("DecodeImage")
      .Add<Decode>("DecodeJpeg")
      .Add<Decode>("DecodeAndCropJpeg")
      .Add<Decode>("DecodePng")
      .Add<Decode>("DecodeGif")
      .Add<Decode>("DecodeBmp")
      .Add<ExtractJpegShape>("ExtractJpegShape")
      .Add<EncodePngOp>("EncodePng")
      .Add<EncodeJpegOp>("EncodeJpeg")
      .Add<EncodeJpegVariableQuality>("EncodeJpegVariableQuality");
}

}  // namespace tensord
