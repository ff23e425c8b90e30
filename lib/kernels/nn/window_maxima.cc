#include "tensord/lib/kernels/nn/window_maxima.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "tensord/lib/kernels/array/row_copier.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/lib/kernels/math/row_caster.h"
#include "tensord/lib/kernels/math/wrapping.h"
#include "tensord/lib/kernels/nn/working_form.h"

namespace tensord {
namespace {

constexpr int64_t kElementsInRange = int64_t{1} << 18;

// Gives the channels of one pixel at a time, in the working type.
class PixelReader {
 public:
  PixelReader(const Tensor& images, int64_t channels)
      : pixels_(images.data()),
        channels_(channels),
        pixel_bytes_(channels * DataTypeSize(images.dtype())),
        widen_(images.dtype(), WorkingType(images.dtype())) {
    const DataType working = WorkingType(images.dtype());
    if (working != images.dtype()) wide_.resize(channels * DataTypeSize(working));
  }

  // Valid until the next call.
  const void* Read(int64_t pixel) {
    const char* const stored = pixels_ + pixel * pixel_bytes_;
    if (wide_.empty()) return stored;
    widen_(stored, channels_, wide_.data());
    return wide_.data();
  }

 private:
  const char* pixels_;
  int64_t channels_;
  int64_t pixel_bytes_;
  RowCaster widen_;
  std::vector<char> wide_;
};

// Integers wrap to the same bits in any width. half and bfloat16 must be rounded only once.
absl::StatusOr<Tensor> ZeroSums(DataType dtype, const Shape& shape) {
  return Tensor::Zeros(TypeSet(kIntegerTypes).contains(dtype) ? dtype : WorkingType(dtype), shape);
}

// Adds the terms from `first` on, one for each index. An index of -1 drops its term.
absl::Status AddAt(ThreadPool& pool, const Tensor& terms, int64_t first,
                   absl::Span<const int64_t> indices, Tensor& sums) {
  const auto count = static_cast<int64_t>(indices.size());
  const Tensor part = terms.Reshaped({terms.num_elements()}).Rows(first, first + count);
  ASSIGN_OR_RETURN(const Tensor addends, CastTensor(part, sums.dtype(), pool));
  return VisitType(kFullFloatTypes | kIntegerTypes, sums.dtype(), [&](auto tag) {
    using T = TypeOf<decltype(tag)>;
    T* const out = sums.mutable_data<T>();
    for (int64_t i = 0; i < count; ++i) {
      if (indices[i] >= 0) out[indices[i]] = kAdd(out[indices[i]], addends.data<T>()[i]);
    }
  });
}

}  // namespace

// The maxima under consecutive windows. The indices count elements, and are -1 for none.
struct WindowMaxima::Range {
  int64_t first = 0;  // Where they start among all the maxima.
  Tensor values;      // Of the working type.
  Tensor in_input;
  Tensor in_filter;  // Set only if there is a filter.
};

WindowMaxima::WindowMaxima(ThreadPool& pool, const Window& window, Tensor input, Tensor filter)
    : pool_(pool),
      window_(window),
      input_(std::move(input)),
      filter_(std::move(filter)),
      channels_(input_.dim(input_.rank() - 1)),
      shape_(window.OutputShape(input_.dim(0), channels_)) {}

// Fills the pixels [begin, end) of `range`.
template <typename T>
void WindowMaxima::Search(int64_t begin, int64_t end, Range& range) const {
  const int64_t channels = channels_;
  const bool has_filter = filter_.has_value();
  PixelReader input(input_, channels);
  PixelReader filter(has_filter ? filter_ : input_, channels);
  WindowWalker walker(window_);
  for (int64_t i = begin; i < end; ++i) {
    T* const best = range.values.mutable_data<T>() + i * channels;
    int64_t* const where = range.in_input.mutable_data<int64_t>() + i * channels;
    int64_t* const where_in_filter = range.in_filter.mutable_data<int64_t>() + i * channels;
    std::fill_n(best, channels, std::numeric_limits<T>::lowest());
    std::fill_n(where, channels, -1);
    if (has_filter) std::fill_n(where_in_filter, channels, -1);
    const int64_t pixel = range.first / channels + i;
    const int64_t image_start = pixel / window_.output_pixels() * window_.input_pixels();
    for (const WindowWalker::Tap& tap : walker.TapsOf(pixel % window_.output_pixels())) {
      const T* const values = static_cast<const T*>(input.Read(image_start + tap.pixel));
      const T* const heights =
          has_filter ? static_cast<const T*>(filter.Read(tap.position)) : nullptr;
      for (int64_t c = 0; c < channels; ++c) {
        const T value = has_filter ? kAdd(values[c], heights[c]) : values[c];
        if (where[c] >= 0 && !(value > best[c])) continue;
        best[c] = value;
        where[c] = (image_start + tap.pixel) * channels + c;
        if (has_filter) where_in_filter[c] = tap.position * channels + c;
      }
    }
  }
}

absl::Status WindowMaxima::ForEachRange(absl::FunctionRef<absl::Status(const Range&)> visit) const {
  const int64_t size = shape_.num_elements();
  if (size == 0) return absl::OkStatus();
  const DataType working = WorkingType(input_.dtype());
  void (WindowMaxima::*search)(int64_t, int64_t, Range&) const = nullptr;
  RETURN_IF_ERROR(VisitType(Types<float, double, int64_t>(), working, [&](auto tag) {
    search = &WindowMaxima::Search<TypeOf<decltype(tag)>>;
  }));
  auto nanos = static_cast<double>(2 * channels_);
  for (const WindowAxis& axis : window_.axes) {
    nanos *= static_cast<double>(std::min(axis.size, axis.input));
  }
  const int64_t step = std::max<int64_t>(1, kElementsInRange / channels_) * channels_;
  for (int64_t first = 0; first < size; first += step) {
    const int64_t count = std::min(step, size - first);
    Range range = {first};
    ASSIGN_OR_RETURN(range.values, Tensor::Allocate(working, {count}));
    ASSIGN_OR_RETURN(range.in_input, Tensor::Allocate(DataType::kInt64, {count}));
    ASSIGN_OR_RETURN(range.in_filter, Tensor::Allocate(DataType::kInt64, {count}));
    pool_.ParallelFor(count / channels_, nanos,
                      [&](int64_t begin, int64_t end) { (this->*search)(begin, end, range); });
    RETURN_IF_ERROR(visit(range));
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> WindowMaxima::Values(Tensor* argmax) const {
  const DataType dtype = input_.dtype();
  ASSIGN_OR_RETURN(Tensor values, Tensor::Allocate(dtype, shape_));
  if (argmax != nullptr) {
    ASSIGN_OR_RETURN(*argmax, Tensor::Allocate(DataType::kInt64, shape_));
  }
  const RowCaster narrow(WorkingType(dtype), dtype);
  RETURN_IF_ERROR(ForEachRange([&](const Range& range) {
    const int64_t count = range.values.num_elements();
    narrow(range.values.data(), count, values.mutable_data() + range.first * DataTypeSize(dtype));
    if (argmax != nullptr) {
      std::copy_n(range.in_input.data<int64_t>(), count,
                  argmax->mutable_data<int64_t>() + range.first);
    }
    return absl::OkStatus();
  }));
  return values;
}

absl::StatusOr<Tensor> WindowMaxima::Pick(const Tensor& from) const {
  ASSIGN_OR_RETURN(Tensor picked, Tensor::Zeros(from.dtype(), shape_));
  const RowCopier copy(from.dtype(), 1);
  RETURN_IF_ERROR(ForEachRange([&](const Range& range) {
    int64_t next = range.first;
    for (const int64_t index : range.in_input.span<int64_t>()) {
      if (index >= 0) copy(from.data(), index, picked.mutable_data(), next);
      ++next;
    }
    return absl::OkStatus();
  }));
  return picked;
}

absl::StatusOr<Tensor> WindowMaxima::InputGradient(const Tensor& gradient) const {
  return Gradient(gradient, /*is_for_filter=*/false);
}

absl::StatusOr<Tensor> WindowMaxima::FilterGradient(const Tensor& gradient) const {
  return Gradient(gradient, /*is_for_filter=*/true);
}

absl::StatusOr<Tensor> WindowMaxima::Gradient(const Tensor& gradient, bool is_for_filter) const {
  ASSIGN_OR_RETURN(Tensor sums,
                   ZeroSums(gradient.dtype(), (is_for_filter ? filter_ : input_).shape()));
  RETURN_IF_ERROR(ForEachRange([&](const Range& range) {
    const Tensor& indices = is_for_filter ? range.in_filter : range.in_input;
    return AddAt(pool_, gradient, range.first, indices.span<int64_t>(), sums);
  }));
  return CastTensor(sums, gradient.dtype(), pool_);
}

absl::StatusOr<Tensor> SumAtElements(ThreadPool& pool, const Tensor& terms, const Tensor& indices,
                                     const Shape& shape) {
  ASSIGN_OR_RETURN(Tensor sums, ZeroSums(terms.dtype(), shape));
  for (int64_t first = 0; first < terms.num_elements(); first += kElementsInRange) {
    RETURN_IF_ERROR(
        AddAt(pool, terms, first, indices.span<int64_t>().subspan(first, kElementsInRange), sums));
  }
  return CastTensor(sums, terms.dtype(), pool);
}

}  // namespace tensord
