// The geometry of a window that slides over images or volumes, as in convolution and pooling.
#ifndef TENSORD_LIB_KERNELS_NN_WINDOW_H_
#define TENSORD_LIB_KERNELS_NN_WINDOW_H_

#include <array>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/framework/attrs.h"
#include "tensord/lib/framework/shape.h"
#include "tensord/lib/kernels/nn/working_form.h"
#include "tensord/platform/status.h"

namespace tensord {

struct WindowAxis {
  int64_t extent() const { return (size - 1) * dilation + 1; }

  int64_t input = 1;
  int64_t output = 1;
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;
};

struct Window {
  static constexpr int kMaxRank = 3;

  // These cannot overflow once tensors of those sizes exist.
  int64_t input_pixels() const { return axes[0].input * axes[1].input * axes[2].input; }
  int64_t output_pixels() const { return axes[0].output * axes[1].output * axes[2].output; }

  absl::Span<const WindowAxis> used_axes() const { return absl::MakeConstSpan(axes).last(rank); }
  Shape OutputShape(int64_t batch, int64_t channels) const;
  // Whether each input pixel is in exactly one window.
  bool IsTiling() const;

  int rank = 0;
  std::array<WindowAxis, kMaxRank> axes;  // Depth, height and width. An image has a depth of one.
};

// How an op slides its window, from its attr `padding`, and any `data_format`, `dilations` or
// `rates`, and explicit paddings.
class WindowAttrs {
 public:
  explicit WindowAttrs(const Attrs& attrs);

  DataFormat format() const { return format_; }
  int tensor_rank() const { return tensor_rank_; }

  // Checks a list with a positive entry for each axis, in the op's format, and returns its spatial
  // entries. Those for the batch and the channels must be one.
  absl::StatusOr<Shape> Spatial(absl::Span<const int64_t> list, const char* what) const;
  // The same for an attr, which is rejected if it is bad.
  Shape SpatialAttr(const Attrs& attrs, const char* name) const;

  // `input` is a valid shape with channels last. The others have an entry for each spatial axis.
  absl::StatusOr<Window> Slide(const Shape& input, const Shape& sizes, const Shape& strides) const;

 private:
  absl::Status ReadPaddings(absl::Span<const int64_t> pairs);

  DataFormat format_;
  int tensor_rank_;
  bool same_padding_;
  Shape dilations_;
  Shape pads_before_;  // Empty, like the next, unless the padding is explicit.
  Shape pads_after_;
};

// Lists the input pixels that a window covers, without those in the padding.
class WindowWalker {
 public:
  struct Tap {
    int64_t pixel;     // In the input image.
    int64_t position;  // In the window, as a filter counts them.
  };

  explicit WindowWalker(const Window& window) : window_(window) {}

  // In row-major order. Valid until the next call, which is fastest for the next pixel.
  absl::Span<const Tap> TapsOf(int64_t output_pixel);

 private:
  void Locate(int64_t output_pixel);

  const Window& window_;
  std::vector<Tap> taps_;
  // The previous pixel, and how many after it in its row have windows that are mere shifts of it.
  int64_t output_pixel_ = 0;
  int64_t shifts_left_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_WINDOW_H_
