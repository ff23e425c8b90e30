#include "tensord/lib/kernels/nn/window_maxima.h"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "tensord/lib/kernels/nn/working_form.h"

namespace tensord {
namespace {

constexpr Types<float, double, int64_t> kTypes;

template <typename T>
T Plus(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}

// Output pixels [begin, end), counted through the whole batch.
template <typename T>
void FindInPixels(const Window& window, const Tensor& input, const Tensor& filter, int64_t begin,
                  int64_t end, WindowMaxima& maxima) {
  const int64_t channels = input.dim(input.rank() - 1);
  const bool has_filter = filter.has_value();
  WindowWalker walker(window);
  for (int64_t pixel = begin; pixel < end; ++pixel) {
    T* const best = maxima.values.mutable_data<T>() + pixel * channels;
    int64_t* const where = maxima.elements.mutable_data<int64_t>() + pixel * channels;
    int64_t* const where_in_filter =
        has_filter ? maxima.filter_elements.mutable_data<int64_t>() + pixel * channels : nullptr;
    std::fill_n(best, channels, std::numeric_limits<T>::lowest());
    std::fill_n(where, channels, -1);
    if (has_filter) std::fill_n(where_in_filter, channels, -1);
    const int64_t image_start = pixel / window.output_pixels() * window.input_pixels();
    for (const WindowWalker::Tap& tap : walker.TapsOf(pixel % window.output_pixels())) {
      for (int64_t c = 0; c < channels; ++c) {
        const int64_t element = (image_start + tap.pixel) * channels + c;
        T value = input.data<T>()[element];
        if (has_filter) value = Plus(value, filter.data<T>()[tap.position * channels + c]);
        if (where[c] >= 0 && !(value > best[c])) continue;
        best[c] = value;
        where[c] = element;
        if (has_filter) where_in_filter[c] = tap.position * channels + c;
      }
    }
  }
}

}  // namespace

absl::StatusOr<WindowMaxima> WindowMaxima::Find(ThreadPool& pool, const Window& window,
                                                const Tensor& input, const Tensor& filter) {
  const int64_t channels = input.dim(input.rank() - 1);
  const Shape shape = window.OutputShape(input.dim(0), channels);
  WindowMaxima maxima;
  ASSIGN_OR_RETURN(maxima.values, Tensor::Allocate(input.dtype(), shape));
  ASSIGN_OR_RETURN(maxima.elements, Tensor::Allocate(DataType::kInt64, shape));
  if (filter.has_value()) {
    ASSIGN_OR_RETURN(maxima.filter_elements, Tensor::Allocate(DataType::kInt64, shape));
  }
  if (maxima.values.num_elements() == 0) return maxima;
  auto nanos = static_cast<double>(2 * channels);
  for (const WindowAxis& axis : window.axes) {
    nanos *= static_cast<double>(std::min(axis.size, axis.input));
  }
  RETURN_IF_ERROR(VisitType(kTypes, input.dtype(), [&](auto tag) {
    pool.ParallelFor(shape.num_elements() / channels, nanos, [&](int64_t begin, int64_t end) {
      FindInPixels<TypeOf<decltype(tag)>>(window, input, filter, begin, end, maxima);
    });
  }));
  return maxima;
}

absl::StatusOr<Tensor> PickElements(const Tensor& from, const Tensor& indices) {
  ASSIGN_OR_RETURN(Tensor picked, Tensor::Allocate(from.dtype(), indices.shape()));
  RETURN_IF_ERROR(VisitType(kTypes, from.dtype(), [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    T* out = picked.mutable_data<T>();
    for (const int64_t index : indices.span<int64_t>()) {
      *out++ = index < 0 ? 0 : from.data<T>()[index];
    }
  }));
  return picked;
}

absl::StatusOr<Tensor> SumAtElements(const Tensor& terms, const Tensor& indices,
                                     const Shape& shape) {
  ASSIGN_OR_RETURN(Tensor sums, Tensor::Zeros(terms.dtype(), shape));
  RETURN_IF_ERROR(VisitType(kTypes, terms.dtype(), [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    T* const out = sums.mutable_data<T>();
    for (int64_t i = 0; i < indices.num_elements(); ++i) {
      const int64_t index = indices.data<int64_t>()[i];
      if (index >= 0) out[index] = Plus(out[index], terms.data<T>()[i]);
    }
  }));
  return sums;
}

}  // namespace tensord
