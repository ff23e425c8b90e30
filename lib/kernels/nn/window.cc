#include "tensord/lib/kernels/nn/window.h"

#include <algorithm>
#include <limits>
#include <string>
#include <utility>

#include "absl/strings/str_join.h"

namespace tensord {
namespace {

// A bound on every number along an axis, so that no product of two overflows.
constexpr int64_t kLargest = std::numeric_limits<int32_t>::max();

bool AllWithin(absl::Span<const int64_t> values, int64_t low, int64_t high) {
  return std::all_of(values.begin(), values.end(),
                     [=](int64_t value) { return low <= value && value <= high; });
}

int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

// An odd amount leaves the larger half at the end.
void PadToSameSize(WindowAxis& axis) {
  axis.output = CeilDiv(axis.input, axis.stride);
  const int64_t total =
      std::max<int64_t>(0, (axis.output - 1) * axis.stride + axis.extent() - axis.input);
  axis.pad_before = total / 2;
  axis.pad_after = total - axis.pad_before;
}

// Conv names only the side of the channels, and has as many axes as strides.
std::string FormatName(const Attrs& attrs) {
  if (!attrs.Has("data_format")) return "NHWC";
  std::string format = attrs.String("data_format");
  if (attrs.op() != "Conv") return format;
  const std::string spatial = attrs.Ints("strides").size() == 5 ? "DHW" : "HW";
  return format == "CHANNELS_FIRST" ? "NC" + spatial : "N" + spatial + "C";
}

// The positions [first, end) of a window that are inside the input, and where position 0 would be.
struct Overlap {
  Overlap(const WindowAxis& axis, int64_t output)
      : origin(output * axis.stride - axis.pad_before),
        first(origin >= 0 ? 0 : CeilDiv(-origin, axis.dilation)),
        end(std::min(axis.size, CeilDiv(axis.input - origin, axis.dilation))) {}

  int64_t origin;
  int64_t first;
  int64_t end;
};

}  // namespace

Shape Window::OutputShape(int64_t batch, int64_t channels) const {
  Shape shape = {batch};
  for (const WindowAxis& axis : used_axes()) shape.Append(axis.output);
  shape.Append(channels);
  return shape;
}

bool Window::IsTiling() const {
  return std::all_of(axes.begin(), axes.end(), [](const WindowAxis& axis) {
    return axis.dilation == 1 && axis.stride == axis.size &&
           axis.output * axis.stride >= axis.pad_before + axis.input;
  });
}

WindowAttrs::WindowAttrs(const Attrs& attrs) {
  const std::string format = FormatName(attrs);
  const std::string padding = attrs.String("padding");
  format_ = DataFormat(format);
  tensor_rank_ = format == "NDHWC" || format == "NCDHW" ? 5 : 4;
  same_padding_ = padding == "SAME";
  if (format.size() != tensor_rank_) attrs.Reject(InvalidArgument("Unsupported format ", format));
  for (const char* name : {"dilations", "rates"}) {
    // Only Conv's may be left empty.
    if (!attrs.Has(name) || (attrs.op() == "Conv" && attrs.Ints(name).empty())) continue;
    dilations_ = SpatialAttr(attrs, name);
  }

  const std::vector<int64_t> none;
  const auto explicit_pads =
      attrs.Has("explicit_paddings") ? attrs.Ints("explicit_paddings") : none;
  // A Pad op that a stock master has fused into a Conv3D.
  const auto fused_pads = attrs.Has("padding_list") ? attrs.Ints("padding_list") : none;
  if (padding == "EXPLICIT") {
    attrs.Reject(ReadPaddings(explicit_pads));
  } else if (!explicit_pads.empty()) {
    attrs.Reject(InvalidArgument("explicit_paddings must be empty unless padding is EXPLICIT"));
  } else if (!fused_pads.empty()) {
    attrs.Reject(ReadPaddings(fused_pads));
  }
}

absl::Status WindowAttrs::ReadPaddings(absl::Span<const int64_t> pairs) {
  if (std::any_of(pairs.begin(), pairs.end(), [](int64_t pad) { return pad < 0; })) {
    return InvalidArgument("All elements of explicit_paddings must be nonnegative");
  }
  if (pairs.size() == 2 * static_cast<size_t>(tensor_rank_) && AllWithin(pairs, 0, kLargest)) {
    Shape before;
    Shape after;
    for (size_t i = 0; i < pairs.size(); ++i) (i % 2 == 0 ? before : after).Append(pairs[i]);
    before = format_.ToWorking(before);
    after = format_.ToWorking(after);
    const int last = tensor_rank_ - 1;
    pads_before_ = before.Sub(1, last);
    pads_after_ = after.Sub(1, last);
    if (before[0] + after[0] + before[last] + after[last] == 0) return absl::OkStatus();
  }
  return InvalidArgument("want two paddings for each of ", tensor_rank_,
                         " axes, and zero for the batch and the channels, got [",
                         absl::StrJoin(pairs, ","), "]");
}

absl::StatusOr<Shape> WindowAttrs::Spatial(absl::Span<const int64_t> list, const char* what) const {
  if (list.size() != tensor_rank_ || !AllWithin(list, 1, kLargest)) {
    return InvalidArgument(what, " must be ", tensor_rank_, " positive 32-bit numbers, got [",
                           absl::StrJoin(list, ","), "]");
  }
  const Shape working = format_.ToWorking(Shape(list));
  if (working[0] != 1 || working[tensor_rank_ - 1] != 1) {
    return Unimplemented(what, " in the batch and depth dimensions must be 1, got ", Shape(list));
  }
  return working.Sub(1, tensor_rank_ - 1);
}

Shape WindowAttrs::SpatialAttr(const Attrs& attrs, const char* name) const {
  absl::StatusOr<Shape> spatial = Spatial(attrs.Ints(name), name);
  attrs.Reject(spatial.status());
  return std::move(spatial).value_or(Shape());
}

absl::StatusOr<Window> WindowAttrs::Slide(const Shape& input, const Shape& sizes,
                                          const Shape& strides) const {
  if (input.rank() != tensor_rank_) {
    return InvalidArgument("input must be ", tensor_rank_, "-dimensional, got shape ", input);
  }
  if (!AllWithin(input.dims(), 0, kLargest) || !AllWithin(sizes.dims(), 1, kLargest)) {
    return InvalidArgument("a window of ", sizes, " over ", input, " is empty or too large");
  }
  Window window;
  window.rank = tensor_rank_ - 2;
  for (int i = 0; i < window.rank; ++i) {
    WindowAxis& axis = window.axes[Window::kMaxRank - window.rank + i];
    axis.input = input[i + 1];
    axis.size = sizes[i];
    axis.stride = strides[i];
    if (dilations_.rank() > 0) axis.dilation = dilations_[i];
    if (pads_before_.rank() > 0) {
      axis.pad_before = pads_before_[i];
      axis.pad_after = pads_after_[i];
    } else if (same_padding_) {
      PadToSameSize(axis);
      continue;
    }
    const int64_t padded = axis.input + axis.pad_before + axis.pad_after;
    axis.output = (padded - axis.extent() + axis.stride) / axis.stride;
    if (axis.output < 0) {
      return InvalidArgument("Computed output size would be negative: a window of ", axis.extent(),
                             " does not fit in ", padded);
    }
  }
  return window;
}

absl::Span<const WindowWalker::Tap> WindowWalker::TapsOf(int64_t output_pixel) {
  if (shifts_left_ > 0 && output_pixel == output_pixel_ + 1) {
    --shifts_left_;
    for (Tap& tap : taps_) tap.pixel += window_.axes[2].stride;
  } else {
    Locate(output_pixel);
  }
  output_pixel_ = output_pixel;
  return taps_;
}

void WindowWalker::Locate(int64_t output_pixel) {
  const auto& [depth, height, width] = window_.axes;
  const int64_t row = output_pixel / width.output;
  const int64_t column = output_pixel % width.output;
  const Overlap z(depth, row / height.output);
  const Overlap y(height, row % height.output);
  const Overlap x(width, column);
  taps_.clear();
  for (int64_t i = z.first; i < z.end && y.first < y.end && x.first < x.end; ++i) {
    for (int64_t j = y.first; j < y.end; ++j) {
      const int64_t input_row =
          (z.origin + i * depth.dilation) * height.input + y.origin + j * height.dilation;
      // A pooling window may be larger than any filter. Its positions wrap around, unused.
      const uint64_t window_row = static_cast<uint64_t>(i * height.size + j) * width.size;
      for (int64_t k = x.first; k < x.end; ++k) {
        taps_.push_back({input_row * width.input + x.origin + k * width.dilation,
                         static_cast<int64_t>(window_row + k)});
      }
    }
  }
  const int64_t room = width.input - x.origin - width.extent();
  shifts_left_ = x.origin < 0 ? 0 : std::min(room / width.stride, width.output - 1 - column);
}

}  // namespace tensord
