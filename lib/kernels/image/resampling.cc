#include "tensord/lib/kernels/image/resampling.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>

#include "tensord/lib/kernels/math/row_caster.h"

namespace tensord {
namespace {

// Keys' kernel, whose slope at a distance of one is `a`.
float CubicWeight(double distance, double a) {
  const double x = std::abs(distance);
  return static_cast<float>(x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1
                                   : ((a * x - 5 * a) * x + 8 * a) * x - 4 * a);
}

void AddScaled(const float* from, float weight, int64_t count, float* to) {
  for (int64_t i = 0; i < count; ++i) to[i] += weight * from[i];
}

float Lerp(float from, float to, float fraction) { return from + (to - from) * fraction; }

// Gives one row of a batch of images at a time, as floats.
class ImageRows {
 public:
  explicit ImageRows(const Tensor& images)
      : images_(images),
        width_(images.dim(2) * images.dim(3)),
        widen_(images.dtype(), DataType::kFloat) {}

  // `row` counts through the whole batch. The result is valid until the next call.
  const float* Read(int64_t row) {
    if (images_.dtype() == DataType::kFloat) return images_.data<float>() + row * width_;
    if (std::exchange(last_row_, row) != row) {
      floats_.resize(width_);
      widen_(images_.data() + row * width_ * DataTypeSize(images_.dtype()), width_, floats_.data());
    }
    return floats_.data();
  }

 private:
  const Tensor& images_;
  int64_t width_;
  RowCaster widen_;
  int64_t last_row_ = -1;
  std::vector<float> floats_;
};

}  // namespace

Filter Filter::Transposed(int64_t input_size) const {
  Filter transposed;
  transposed.taps.resize(input_size);
  for (size_t i = 0; i < taps.size(); ++i) {
    for (const Tap& tap : taps[i])
      transposed.taps[tap.index].push_back({static_cast<int64_t>(i), tap.weight});
  }
  return transposed;
}

ResizedAxis::ResizedAxis(int64_t input_size, int64_t output_size, Alignment alignment)
    : input_size_(input_size), output_size_(output_size), alignment_(alignment) {
  const int64_t inset = alignment == Alignment::kCorners && output_size > 1 ? 1 : 0;
  scale_ = static_cast<float>(input_size - inset) / static_cast<float>(output_size - inset);
}

float ResizedAxis::Source(int64_t position) const {
  const auto x = static_cast<float>(position);
  return alignment_ == Alignment::kCenters ? (x + 0.5F) * scale_ - 0.5F : x * scale_;
}

int64_t ResizedAxis::Clamp(float position) const {
  return std::clamp<int64_t>(static_cast<int64_t>(position), 0, input_size_ - 1);
}

std::vector<int64_t> ResizedAxis::Nearest() const {
  std::vector<int64_t> nearest(output_size_);
  const float offset = alignment_ == Alignment::kCenters ? 0.5F : 0;
  for (int64_t i = 0; i < output_size_; ++i) {
    const float x = (static_cast<float>(i) + offset) * scale_;
    nearest[i] = Clamp(alignment_ == Alignment::kCorners ? std::round(x) : x);
  }
  return nearest;
}

std::vector<ResizedAxis::Between> ResizedAxis::Neighbors() const {
  std::vector<Between> neighbors(output_size_);
  for (int64_t i = 0; i < output_size_; ++i) {
    const float x = Source(i);
    neighbors[i] = {Clamp(std::floor(x)), Clamp(std::ceil(x)), x - std::floor(x)};
  }
  return neighbors;
}

Filter ResizedAxis::Linear() const {
  Filter filter;
  for (const Between& at : Neighbors()) {
    filter.taps.push_back({{at.lower, 1 - at.fraction}, {at.upper, at.fraction}});
  }
  return filter;
}

Filter ResizedAxis::Cubic() const {
  constexpr float kSteps = 1024;  // Stock looks its weights up in a table this fine.
  // With centered pixels, what lies outside has no weight. Otherwise the edge repeats.
  const bool is_centered = alignment_ == Alignment::kCenters;
  Filter filter;
  for (int64_t i = 0; i < output_size_; ++i) {
    const float x = Source(i);
    const float fraction = std::rint((x - std::floor(x)) * kSteps) / kSteps;
    std::vector<Filter::Tap>& taps = filter.taps.emplace_back();
    float total = 0;
    for (const float offset : {-1.0F, 0.0F, 1.0F, 2.0F}) {
      const float position = std::floor(x) + offset;
      if (is_centered && static_cast<float>(Clamp(position)) != position) continue;
      taps.push_back({Clamp(position), CubicWeight(offset - fraction, is_centered ? -0.5 : -0.75)});
      total += taps.back().weight;
    }
    if (!is_centered) continue;
    for (Filter::Tap& tap : taps) tap.weight /= total;
  }
  return filter;
}

Filter ResizedAxis::Area() const {
  Filter filter;
  for (int64_t i = 0; i < output_size_; ++i) {
    const float begin = Source(i);
    const float end = Source(i + 1);
    std::vector<Filter::Tap>& taps = filter.taps.emplace_back();
    for (auto pixel = static_cast<int64_t>(begin); static_cast<float>(pixel) < end; ++pixel) {
      const auto x = static_cast<float>(pixel);
      taps.push_back({Clamp(x), (std::min(x + 1, end) - std::max(x, begin)) / scale_});
    }
    if (taps.empty()) taps.push_back({Clamp(begin), 1});
  }
  return filter;
}

void ApplyFilters(const Tensor& input, const Filter& down, const Filter& across, ThreadPool& pool,
                  Tensor& output) {
  const int64_t channels = input.dim(3);
  const int64_t input_row = input.dim(2) * channels;
  const int64_t output_row = output.dim(2) * channels;
  const int64_t height = output.dim(1);
  const auto filter_rows = [&](int64_t begin, int64_t end) {
    ImageRows rows(input);
    std::vector<float> blend;
    for (int64_t row = begin; row < end; ++row) {
      const int64_t image = row / height * input.dim(1);
      blend.assign(input_row, 0);
      for (const Filter::Tap& tap : down.taps[row % height]) {
        AddScaled(rows.Read(image + tap.index), tap.weight, input_row, blend.data());
      }
      float* pixel = output.mutable_data<float>() + row * output_row;
      std::fill_n(pixel, output_row, 0);
      for (const std::vector<Filter::Tap>& taps : across.taps) {
        for (const Filter::Tap& tap : taps) {
          AddScaled(blend.data() + tap.index * channels, tap.weight, channels, pixel);
        }
        pixel += channels;
      }
    }
  };
  pool.ParallelFor(output.dim(0) * height, 3.0 * static_cast<double>(input_row + output_row),
                   filter_rows);
}

void Interpolate(const Tensor& input, const ResizedAxis& down, const ResizedAxis& across,
                 ThreadPool& pool, Tensor& output) {
  const std::vector<ResizedAxis::Between> ys = down.Neighbors();
  const std::vector<ResizedAxis::Between> xs = across.Neighbors();
  const int64_t channels = input.dim(3);
  const int64_t output_row = output.dim(2) * channels;
  const int64_t height = output.dim(1);
  const auto interpolate_rows = [&](int64_t begin, int64_t end) {
    ImageRows top_rows(input);
    ImageRows bottom_rows(input);
    for (int64_t row = begin; row < end; ++row) {
      const int64_t image = row / height * input.dim(1);
      const ResizedAxis::Between y = ys[row % height];
      const float* top = top_rows.Read(image + y.lower);
      const float* bottom = bottom_rows.Read(image + y.upper);
      float* sample = output.mutable_data<float>() + row * output_row;
      for (const ResizedAxis::Between x : xs) {
        const int64_t left = x.lower * channels;
        const int64_t right = x.upper * channels;
        for (int64_t c = 0; c < channels; ++c) {
          *sample++ = Lerp(Lerp(top[left + c], top[right + c], x.fraction),
                           Lerp(bottom[left + c], bottom[right + c], x.fraction), y.fraction);
        }
      }
    }
  };
  pool.ParallelFor(output.dim(0) * height, 2.0 * static_cast<double>(output_row), interpolate_rows);
}

}  // namespace tensord
