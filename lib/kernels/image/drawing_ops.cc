#include "tensord/lib/kernels/image/drawing_ops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "tensord/lib/kernels/math/cast.h"

namespace tensord {
namespace {

// Stock's colors, as RGBA. On a gray image all boxes are white.
Tensor DefaultColors(int64_t channels) {
  if (channels == 1) return Tensor::Scalar(1.0F).Reshaped({1, 1});
  // clang-format off
  return Tensor::Vector<float>({1, 1, 0, 1,      0, 0, 1, 1,      1, 0, 0, 1,    0, 1, 0, 1,
                                0.5, 0, 0.5, 1,  0.5, 0.5, 0, 1,  0.5, 0, 0, 1,  0, 0, 0.5, 1,
                                0, 1, 1, 1,      1, 0, 1, 1}).Reshaped({10, 4});
  // clang-format on
}

// Draws the sides of a box that lie within one of a batch of images.
void DrawBox(const float* box, const char* color, int64_t image, Tensor& canvas) {
  const int64_t height = canvas.dim(1);
  const int64_t width = canvas.dim(2);
  const auto scaled = [](float edge, int64_t side) {
    return std::trunc(edge * static_cast<float>(side - 1));
  };
  const float edges[] = {scaled(box[0], height), scaled(box[1], width), scaled(box[2], height),
                         scaled(box[3], width)};
  if (!(edges[0] <= edges[2] && edges[1] <= edges[3])) return;
  // Fills the part of a rectangle that is within the image.
  const auto fill = [&](double top, double left, double bottom, double right) {
    const auto within = [](double at, int64_t side) {
      return static_cast<int64_t>(std::clamp(at, 0.0, static_cast<double>(side)));
    };
    const int64_t bytes = canvas.dim(3) * DataTypeSize(canvas.dtype());
    for (int64_t y = within(top, height); y < within(bottom + 1, height); ++y) {
      for (int64_t x = within(left, width); x < within(right + 1, width); ++x) {
        std::memcpy(canvas.mutable_data() + ((image * height + y) * width + x) * bytes, color,
                    bytes);
      }
    }
  };
  for (const float y : {edges[0], edges[2]}) fill(y, edges[1], y, edges[3]);
  for (const float x : {edges[1], edges[3]}) fill(edges[0], x, edges[2], x);
}

struct DrawBoundingBoxes {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& images,
                                    const Tensor& boxes) const {
    if (images.rank() != 4) return InvalidArgument("The rank of the images should be 4");
    if (boxes.rank() != 3 || boxes.dim(0) != images.dim(0) || boxes.dim(2) != 4) {
      return InvalidArgument("boxes must have shape [", images.dim(0), ",?,4], got ",
                             boxes.shape());
    }
    const int64_t channels = images.dim(3);
    if (channels != 1 && channels != 3 && channels != 4) {
      return InvalidArgument("Channel depth should be either 1 (GRY), 3 (RGB), or 4 (RGBA)");
    }
    Tensor colors = DefaultColors(channels);
    if (context.num_inputs() > 2) {
      const Tensor& given = context.input(2);
      if (given.rank() != 2 || given.dim(1) < channels) {
        return InvalidArgument("colors must be a 2-D matrix of at least ", channels,
                               " columns, got ", given.shape());
      }
      if (given.dim(0) > 0) colors = given;
    }
    ASSIGN_OR_RETURN(colors, CastTensor(colors, images.dtype(), context.pool()));
    ASSIGN_OR_RETURN(Tensor canvas, images.Clone());
    for (int64_t i = 0; canvas.num_elements() > 0 && i < boxes.num_elements() / 4; ++i) {
      const int64_t color = i % boxes.dim(1) % colors.dim(0);
      DrawBox(boxes.data<float>() + 4 * i, colors.Rows(color, color + 1).data(), i / boxes.dim(1),
              canvas);
    }
    return canvas;
  }
};

}  // namespace

void RegisterDrawingOps(OpRegistry& ops) {
  ops.Add<DrawBoundingBoxes>("DrawBoundingBoxes").Add<DrawBoundingBoxes>("DrawBoundingBoxesV2");
}

}  // namespace tensord
