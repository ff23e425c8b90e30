#include "tensord/lib/kernels/storage/summary_media.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/audio/wav.h"
#include "tensord/lib/kernels/image/png.h"
#include "tensord/lib/kernels/math/cast.h"

namespace tensord {
namespace {

tensorflow::Summary::Value& AddItem(const Tensor& tag, std::string_view kind, int64_t index,
                                    int64_t limit, tensorflow::Summary& summary) {
  tensorflow::Summary::Value& value = *summary.add_value();
  value.set_tag(absl::StrCat(tag.scalar<std::string>(), "/", kind));
  if (limit > 1) absl::StrAppend(value.mutable_tag(), "/", index);
  return value;
}

// Stock scales an image in its own type, and each rounding there can change a pixel.
double RoundTo(DataType dtype, double value) {
  if (dtype == DataType::kDouble) return value;
  const auto single = static_cast<float>(value);
  return dtype == DataType::kHalf ? static_cast<float>(Half(single)) : single;
}

bool IsFinite(absl::Span<const double> pixel) {
  return std::all_of(pixel.begin(), pixel.end(), [](double x) { return std::isfinite(x); });
}

// Zero becomes black, or gray if some value is negative.
absl::StatusOr<Tensor> ToBytes(const Tensor& image, const Tensor& bad_color, ThreadPool& pool) {
  if (image.dtype() == DataType::kUint8) return image;
  const int64_t depth = image.dim(2);
  if (bad_color.rank() != 1 || bad_color.dtype() != DataType::kUint8 || bad_color.dim(0) < depth) {
    return InvalidArgument("Want a bad_color of at least ", depth, " uint8, got ",
                           bad_color.dtype(), bad_color.shape());
  }
  ASSIGN_OR_RETURN(const Tensor wide, CastTensor(image, DataType::kDouble, pool));
  const absl::Span<const double> values = wide.span<double>();
  float largest = 0;
  bool is_signed = false;
  for (int64_t at = 0; at < values.size(); at += depth) {
    if (!IsFinite(values.subspan(at, depth))) continue;
    for (const double value : values.subspan(at, depth)) {
      largest = std::max(largest, std::abs(static_cast<float>(value)));
      is_signed |= static_cast<float>(value) < 0;
    }
  }
  constexpr float kNearlyZero = 1e-6;
  const DataType dtype = image.dtype();
  const float range = is_signed ? 127 : 255;
  const double scale = largest < kNearlyZero ? 0 : RoundTo(dtype, range / largest);
  ASSIGN_OR_RETURN(Tensor bytes, Tensor::Allocate(DataType::kUint8, image.shape()));
  for (int64_t at = 0; at < values.size(); at += depth) {
    const bool is_bad = !IsFinite(values.subspan(at, depth));
    for (int64_t channel = 0; channel < depth; ++channel) {
      // For float, stock fuses the product and the sum.
      double product = values[at + channel] * scale;
      if (dtype == DataType::kHalf) product = RoundTo(dtype, product);
      const double level = RoundTo(dtype, product + (is_signed ? 128 : 0));
      bytes.mutable_data<uint8_t>()[at + channel] =
          is_bad ? bad_color.data<uint8_t>()[channel]
                 : static_cast<uint8_t>(std::fmin(std::fmax(level, 0), 255));
    }
  }
  return bytes;
}

}  // namespace

absl::Status AddImages(const Tensor& tag, const Tensor& images, const Tensor& bad_color,
                       int64_t limit, ThreadPool& pool, tensorflow::Summary& summary) {
  RETURN_IF_ERROR(CheckScalar(tag, "tag"));
  if (images.rank() != 4 || (images.dim(3) != 1 && images.dim(3) != 3 && images.dim(3) != 4)) {
    return InvalidArgument("Tensor must be 4-D with last dim 1, 3, or 4, not ", images.shape());
  }
  const Shape shape = images.shape().Sub(1, 4);
  if (shape.num_elements() == 0 || shape[0] * shape[1] >= int64_t{1} << 29) {
    return InvalidArgument("An image of shape ", shape, " is empty, or too large for a summary");
  }
  for (int64_t i = 0; i < std::min(limit, images.dim(0)); ++i) {
    ASSIGN_OR_RETURN(const Tensor pixels,
                     ToBytes(images.Rows(i, i + 1).Reshaped(shape), bad_color, pool));
    tensorflow::Summary::Image& image = *AddItem(tag, "image", i, limit, summary).mutable_image();
    image.set_height(static_cast<int32_t>(shape[0]));
    image.set_width(static_cast<int32_t>(shape[1]));
    image.set_colorspace(static_cast<int32_t>(shape[2]));
    ASSIGN_OR_RETURN(*image.mutable_encoded_image_string(), EncodePng(pixels));
  }
  return absl::OkStatus();
}

absl::Status AddAudio(const Tensor& tag, const Tensor& clips, const Tensor& rate, int64_t limit,
                      tensorflow::Summary& summary) {
  RETURN_IF_ERROR(CheckScalar(tag, "tag"));
  if (clips.rank() != 2 && clips.rank() != 3) {
    return InvalidArgument("Tensor must be 3-D or 2-D, got: ", clips.shape());
  }
  if (rate.num_elements() != 1) {
    return InvalidArgument("sample_rate must be rank-0 or contain a single value, got ",
                           rate.shape());
  }
  const float sample_rate = rate.scalar<float>();
  if (!(sample_rate > 0)) return InvalidArgument("sample_rate must be > 0, got ", sample_rate);
  const int64_t channels = clips.rank() == 3 ? clips.dim(2) : 1;
  for (int64_t i = 0; i < std::min(limit, clips.dim(0)); ++i) {
    tensorflow::Summary::Audio& audio = *AddItem(tag, "audio", i, limit, summary).mutable_audio();
    audio.set_sample_rate(sample_rate);
    audio.set_num_channels(channels);
    audio.set_length_frames(clips.dim(1));
    audio.set_content_type("audio/wav");
    ASSIGN_OR_RETURN(*audio.mutable_encoded_audio_string(),
                     EncodeWav(clips.Rows(i, i + 1).span<float>(), channels, sample_rate));
  }
  return absl::OkStatus();
}

}  // namespace tensord
