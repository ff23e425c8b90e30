#include "tensord/lib/kernels/image/glimpse_ops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>

#include "absl/types/span.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/random/philox.h"
#include "tensord/lib/kernels/random/variates.h"
#include "tensord/platform/random.h"

namespace tensord {
namespace {

// Between the least and the greatest value of the image.
void FillUniformly(absl::Span<const float> image, absl::Span<float> glimpse) {
  const auto [least, most] = std::minmax_element(image.begin(), image.end());
  PhiloxWords stream(Philox(RandomId(), 0));
  for (float& value : glimpse) value = *least + (*most - *least) * NextUniform<float>(stream);
}

// With the mean and the deviation of each channel, and within its range.
void FillNormally(absl::Span<const float> image, int64_t channels, absl::Span<float> glimpse) {
  Philox stream(RandomId(), 0);
  const double pixels = static_cast<double>(image.size()) / channels;
  for (int64_t c = 0; c < channels; ++c) {
    double sum = 0;
    double squares = 0;
    double least = image[c];
    double most = image[c];
    for (size_t i = c; i < image.size(); i += channels) {
      const double value = image[i];
      sum += value;
      squares += value * value;
      least = std::min(least, value);
      most = std::max(most, value);
    }
    const double mean = sum / pixels;
    const double deviation = std::sqrt(std::max(squares / pixels - mean * mean, 0.0));
    for (size_t i = c; i < glimpse.size(); i += channels) {
      const double value = mean + deviation * Normals<float>(stream.Next().data())[0];
      glimpse[i] = static_cast<float>(std::clamp(value, least, most));
    }
  }
}

class ExtractGlimpse {
 public:
  explicit ExtractGlimpse(const Attrs& attrs)
      : is_centered_(attrs.Bool("centered")),
        is_normalized_(attrs.Bool("normalized")),
        places_middle_(attrs.op() == "ExtractGlimpse" || (is_centered_ && is_normalized_)),
        noise_(attrs.String("noise")) {
    const bool is_uniform = attrs.Bool("uniform_noise");
    if (noise_.empty()) noise_ = is_uniform ? "uniform" : "gaussian";
    if (is_uniform && noise_ != "uniform") {
      attrs.Reject(InvalidArgument("uniform_noise contradicts noise='", noise_, "'"));
    }
    if (noise_ != "uniform" && noise_ != "gaussian" && noise_ != "zero") {
      attrs.Reject(InvalidArgument("noise must be uniform, gaussian or zero, got ", noise_));
    }
  }

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& images, const Tensor& size,
                                    const Tensor& offsets) const {
    if (images.rank() != 4) {
      return InvalidArgument("input must be 4-dimensional, got ", images.shape());
    }
    if (size.shape() != Shape{2}) {
      return InvalidArgument("size must be a vector of size 2, got ", size.shape());
    }
    if (offsets.shape() != Shape{images.dim(0), 2}) {
      return InvalidArgument("offsets must have shape [", images.dim(0), ",2], got ",
                             offsets.shape());
    }
    const Integers sides(size);
    ASSIGN_OR_RETURN(Tensor glimpses, Tensor::Zeros(DataType::kFloat, {images.dim(0), sides[0],
                                                                       sides[1], images.dim(3)}));
    if (glimpses.num_elements() == 0 || images.num_elements() == 0) return glimpses;
    const auto extract = [&](int64_t i, int64_t end) {
      for (; i < end; ++i) {
        Tensor glimpse = glimpses.Rows(i, i + 1);
        Extract(images.Rows(i, i + 1), offsets.data<float>() + 2 * i, glimpse);
      }
    };
    context.pool().ParallelFor(images.dim(0), static_cast<double>(glimpses.shape().Product(1, 4)),
                               extract);
    return glimpses;
  }

 private:
  // The first row or column of a glimpse, in the image.
  int64_t Start(float offset, int64_t image_side, int64_t glimpse_side) const {
    const auto side = static_cast<float>(image_side);
    if (is_normalized_) offset *= side;
    if (is_centered_) offset = (places_middle_ ? offset / 2 : offset) + side / 2;
    if (places_middle_) offset -= static_cast<float>(glimpse_side) / 2;
    return offset > -static_cast<float>(glimpse_side) && offset < side
               ? static_cast<int64_t>(offset)
               : image_side;
  }

  // Both are batches of one.
  void Extract(const Tensor& image, const float* offset, Tensor& glimpse) const {
    const int64_t channels = image.dim(3);
    const int64_t top = Start(offset[0], image.dim(1), glimpse.dim(1));
    const int64_t left = Start(offset[1], image.dim(2), glimpse.dim(2));
    const int64_t first_row = std::max<int64_t>(top, 0);
    const int64_t first_column = std::max<int64_t>(left, 0);
    const int64_t rows = std::min(top + glimpse.dim(1), image.dim(1)) - first_row;
    const int64_t columns = std::min(left + glimpse.dim(2), image.dim(2)) - first_column;
    if (rows < glimpse.dim(1) || columns < glimpse.dim(2)) {
      if (noise_ == "uniform") FillUniformly(image.span<float>(), glimpse.mutable_span<float>());
      if (noise_ == "gaussian") {
        FillNormally(image.span<float>(), channels, glimpse.mutable_span<float>());
      }
    }
    for (int64_t y = first_row; columns > 0 && y < first_row + rows; ++y) {
      const int64_t to = (y - top) * glimpse.dim(2) + first_column - left;
      std::copy_n(image.data<float>() + (y * image.dim(2) + first_column) * channels,
                  columns * channels, glimpse.mutable_data<float>() + to * channels);
    }
  }

  bool is_centered_;
  bool is_normalized_;
  bool places_middle_;  // Or else an offset is that of the glimpse's corner.
  std::string noise_;
};

}  // namespace

void RegisterGlimpseOps(OpRegistry& ops) {
  ops.Add<ExtractGlimpse>("ExtractGlimpse").Add<ExtractGlimpse>("ExtractGlimpseV2");
}

}  // namespace tensord
