#include "tensord/lib/kernels/nn/pooling.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>

#include "absl/types/span.h"
#include "tensord/lib/kernels/math/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lib/kernels/nn/pooling.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Taps = absl::Span<const WindowWalker::Tap>;

// One vector's worth of channels, under one window.
template <typename D>
struct Slice {
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;

  HWY_INLINE V Load(const T* from) const {
    return count == hn::Lanes(d) ? hn::LoadU(d, from) : hn::LoadN(d, from, count);
  }
  HWY_INLINE void Store(V values, T* to) const {
    count == hn::Lanes(d) ? hn::StoreU(values, d, to) : hn::StoreN(values, d, to, count);
  }
  HWY_INLINE void Deposit(V values, T* to) const {
    Store(accumulates ? hn::Add(Load(to), values) : values, to);
  }
  HWY_INLINE int64_t Offset(size_t tap) const { return taps[tap].pixel * channels; }
  HWY_INLINE V Share(V total) const {
    if constexpr (hwy::IsFloat<T>()) return hn::Div(total, hn::Set(d, static_cast<T>(taps.size())));
    return total;
  }

  HWY_INLINE V Max(const T* image) const {
    V best = hn::Set(d, std::numeric_limits<T>::lowest());
    for (size_t tap = 0; tap < taps.size(); ++tap) {
      const V values = Load(image + Offset(tap));
      best = hn::IfThenElse(hn::Gt(values, best), values, best);
    }
    return best;
  }

  HWY_INLINE V Average(const T* image) const {
    V total = hn::Zero(d);
    for (size_t tap = 0; tap < taps.size(); ++tap)
      total = hn::Add(total, Load(image + Offset(tap)));
    return Share(total);
  }

  // Every load comes before the first store. Rows are often a multiple of 4 KiB apart, and a load
  // waits for an earlier store whose address has the same low bits.
  HWY_INLINE void RouteToMax(const T* image, V gradient, T* image_gradient) const {
    const hn::RebindToSigned<D> di;
    using Index = hn::TFromD<decltype(di)>;
    V best = hn::Set(d, std::numeric_limits<T>::lowest());
    auto winner = hn::Zero(di);
    for (size_t tap = 0; tap < taps.size(); ++tap) {
      const V values = Load(image + Offset(tap));
      const auto better = hn::Gt(values, best);
      best = hn::IfThenElse(better, values, best);
      winner =
          hn::IfThenElse(hn::RebindMask(di, better), hn::Set(di, static_cast<Index>(tap)), winner);
    }
    for (size_t tap = 0; tap < taps.size(); ++tap) {
      const auto wins = hn::RebindMask(d, hn::Eq(winner, hn::Set(di, static_cast<Index>(tap))));
      Deposit(hn::IfThenElseZero(wins, gradient), image_gradient + Offset(tap));
    }
  }

  HWY_INLINE void Spread(V gradient, T* image_gradient) const {
    const V share = Share(gradient);
    for (size_t tap = 0; tap < taps.size(); ++tap) Deposit(share, image_gradient + Offset(tap));
  }

  D d;
  Taps taps;
  int64_t channels;
  size_t count;
  bool accumulates = false;  // Whether a gradient is added to what is there.
};

// Output pixels [begin, end), counted through the whole batch.
template <typename D, typename T = hn::TFromD<D>>
void PoolPixels(Pooling pooling, const Window& window, const Tensor& input, int64_t begin,
                int64_t end, Tensor& output) {
  const int64_t channels = input.dim(input.rank() - 1);
  const auto lanes = static_cast<int64_t>(hn::Lanes(D()));
  const int64_t pixels = window.output_pixels();
  WindowWalker walker(window);
  for (int64_t image = begin / pixels; image * pixels < end; ++image) {
    const T* const x = input.data<T>() + image * window.input_pixels() * channels;
    const int64_t stop = std::min(end - image * pixels, pixels);
    for (int64_t pixel = std::max<int64_t>(begin - image * pixels, 0); pixel < stop; ++pixel) {
      const Taps taps = walker.TapsOf(pixel);
      T* const y = output.mutable_data<T>() + (image * pixels + pixel) * channels;
      for (int64_t c = 0; c < channels; c += lanes) {
        const Slice<D> slice = {D(), taps, channels,
                                static_cast<size_t>(std::min(lanes, channels - c))};
        slice.Store(pooling == Pooling::kMax ? slice.Max(x + c) : slice.Average(x + c), y + c);
      }
    }
  }
}

template <typename D, typename T = hn::TFromD<D>>
void UnpoolImage(Pooling pooling, const Window& window, const Tensor& input,
                 const Tensor& output_gradient, int64_t image, Tensor& input_gradient) {
  const int64_t channels = input_gradient.dim(input_gradient.rank() - 1);
  const auto lanes = static_cast<int64_t>(hn::Lanes(D()));
  const int64_t image_size = window.input_pixels() * channels;
  const int64_t pixels = window.output_pixels();
  const T* dy = output_gradient.data<T>() + image * pixels * channels;
  T* const dx = input_gradient.mutable_data<T>() + image * image_size;
  const bool accumulates = !window.IsTiling();
  if (accumulates) std::memset(dx, 0, image_size * sizeof(T));
  WindowWalker walker(window);
  for (int64_t pixel = 0; pixel < pixels; ++pixel, dy += channels) {
    const Taps taps = walker.TapsOf(pixel);
    for (int64_t c = 0; c < channels; c += lanes) {
      const Slice<D> slice = {D(), taps, channels,
                              static_cast<size_t>(std::min(lanes, channels - c)), accumulates};
      if (pooling == Pooling::kMax) {
        slice.RouteToMax(input.data<T>() + image * image_size + c, slice.Load(dy + c), dx + c);
      } else {
        slice.Spread(slice.Load(dy + c), dx + c);
      }
    }
  }
}

void PoolFloatPixels(Pooling pooling, const Window& window, const Tensor& input, int64_t begin,
                     int64_t end, Tensor& output) {
  PoolPixels<hn::ScalableTag<float>>(pooling, window, input, begin, end, output);
}

void UnpoolFloatImage(Pooling pooling, const Window& window, const Tensor& input,
                      const Tensor& output_gradient, int64_t image, Tensor& input_gradient) {
  UnpoolImage<hn::ScalableTag<float>>(pooling, window, input, output_gradient, image,
                                      input_gradient);
}

}  // namespace
}  // namespace tensord::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord {
namespace {

HWY_EXPORT(PoolFloatPixels);
HWY_EXPORT(UnpoolFloatImage);

// double is too rare to be compiled for each instruction set.
namespace baseline = HWY_STATIC_NAMESPACE;
using BaselineDoubles = baseline::hn::ScalableTag<double>;

double NanosPerPixel(const Window& window, int64_t channels) {
  double taps = 1;
  for (const WindowAxis& axis : window.axes)
    taps *= static_cast<double>(std::min(axis.size, axis.input));
  return 5 + taps * (1 + 0.1 * static_cast<double>(channels));
}

}  // namespace

void Pool(ThreadPool& pool, Pooling pooling, const Window& window, const Tensor& input,
          Tensor& output) {
  auto* const pool_pixels = output.dtype() == DataType::kFloat
                                ? HWY_DYNAMIC_POINTER(PoolFloatPixels)
                                : baseline::PoolPixels<BaselineDoubles>;
  if (output.num_elements() == 0) return;
  const int64_t channels = output.dim(output.rank() - 1);
  pool.ParallelFor(
      output.num_elements() / channels, NanosPerPixel(window, channels),
      [&](int64_t begin, int64_t end) { pool_pixels(pooling, window, input, begin, end, output); });
}

void PoolGradient(ThreadPool& pool, Pooling pooling, const Window& window, const Tensor& input,
                  const Tensor& output_gradient, Tensor& input_gradient) {
  auto* const unpool_image = input_gradient.dtype() == DataType::kFloat
                                 ? HWY_DYNAMIC_POINTER(UnpoolFloatImage)
                                 : baseline::UnpoolImage<BaselineDoubles>;
  if (input_gradient.num_elements() == 0) return;
  const double nanos = 2 * static_cast<double>(window.output_pixels()) *
                       NanosPerPixel(window, input_gradient.dim(input_gradient.rank() - 1));
  pool.ParallelFor(input_gradient.dim(0), nanos, [&](int64_t begin, int64_t end) {
    for (int64_t image = begin; image < end; ++image) {
      unpool_image(pooling, window, input, output_gradient, image, input_gradient);
    }
  });
}

}  // namespace tensord
#endif  // HWY_ONCE
