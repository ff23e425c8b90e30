#include "tensord/lib/kernels/image/transform_ops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <string>
#include <utility>

#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/array/layout.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/lib/kernels/math/in_batches.h"

namespace tensord {
namespace {

enum class Fill { kConstant, kNearest, kReflect, kWrap };

// Brings a position into an axis of that many pixels, unless the fill is a constant.
float Fold(Fill fill, float x, float size) {
  const float last = size - 1;
  if (fill == Fill::kConstant || (x >= 0 && x <= last)) return x;
  if (last <= 0) return 0;
  if (fill == Fill::kReflect) {
    x = std::fmod(x, 2 * size);
    if (x <= 0) x = x < -size ? x + 2 * size : -x - 1;
    if (x >= size) x = 2 * size - x - 1;
  } else if (fill == Fill::kWrap) {
    // Stock counts the turns in steps of `last`, and takes them in steps of `size`.
    x -= size * (std::trunc(x / last) - (x < 0 ? 1 : 0));
  }
  return std::clamp(x, 0.0F, last);
}

// Reads a batch of images at the points to which a transform takes the pixels of the output.
class Projection {
 public:
  // `outside` is one pixel of the images' type.
  Projection(const Tensor& images, const Tensor& outside, Fill fill)
      : images_(images),
        outside_(outside),
        fill_(fill),
        height_(static_cast<float>(images.dim(1))),
        width_(static_cast<float>(images.dim(2))),
        pixel_bytes_(static_cast<int64_t>(outside.num_bytes())) {}

  // Bilinear interpolation needs images of floats.
  void WriteRow(int64_t image, const float* matrix, int64_t row, int64_t columns, bool is_nearest,
                char* out) const {
    const auto v = static_cast<float>(row);
    for (int64_t column = 0; column < columns; ++column, out += pixel_bytes_) {
      const auto u = static_cast<float>(column);
      const float divisor = matrix[6] * u + matrix[7] * v + 1;
      const float x = Fold(fill_, (matrix[0] * u + matrix[1] * v + matrix[2]) / divisor, width_);
      const float y = Fold(fill_, (matrix[3] * u + matrix[4] * v + matrix[5]) / divisor, height_);
      if (divisor == 0) {
        std::memcpy(out, outside_.data(), pixel_bytes_);
      } else if (is_nearest) {
        std::memcpy(out, PixelAt(image, std::round(y), std::round(x)), pixel_bytes_);
      } else {
        Blend(image, y, x, reinterpret_cast<float*>(out));
      }
    }
  }

 private:
  const void* PixelAt(int64_t image, float y, float x) const {
    // A side that a float rounds up is still above every smaller float.
    if (!(y >= 0 && y < height_ && x >= 0 && x < width_)) return outside_.data();
    const int64_t row = image * images_.dim(1) + static_cast<int64_t>(y);
    return images_.data() + (row * images_.dim(2) + static_cast<int64_t>(x)) * pixel_bytes_;
  }

  // In stock's order of operations, since a cast to integers shows the last bit.
  void Blend(int64_t image, float y, float x, float* out) const {
    const float top = std::floor(y);
    const float left = std::floor(x);
    const auto at = [&](float down, float across) {
      return static_cast<const float*>(PixelAt(image, top + down, left + across));
    };
    const float* const corners[] = {at(0, 0), at(0, 1), at(1, 0), at(1, 1)};
    for (int64_t c = 0; c < images_.dim(3); ++c) {
      const float above = (left + 1 - x) * corners[0][c] + (x - left) * corners[1][c];
      const float below = (left + 1 - x) * corners[2][c] + (x - left) * corners[3][c];
      out[c] = (top + 1 - y) * above + (y - top) * below;
    }
  }

  const Tensor& images_;
  const Tensor& outside_;
  Fill fill_;
  float height_;
  float width_;
  int64_t pixel_bytes_;
};

class ProjectiveTransform {
 public:
  explicit ProjectiveTransform(const Attrs& attrs) {
    const std::string interpolation = attrs.String("interpolation");
    is_nearest_ = interpolation == "NEAREST";
    if (!is_nearest_ && interpolation != "BILINEAR") {
      attrs.Reject(InvalidArgument("interpolation must be NEAREST or BILINEAR: ", interpolation));
    }
    const std::string fill = attrs.String("fill_mode");
    if (fill == "NEAREST") fill_ = Fill::kNearest;
    if (fill == "REFLECT") fill_ = Fill::kReflect;
    if (fill == "WRAP") fill_ = Fill::kWrap;
    if (fill_ == Fill::kConstant && fill != "CONSTANT") {
      attrs.Reject(InvalidArgument("fill_mode must be CONSTANT, NEAREST, REFLECT or WRAP: ", fill));
    }
  }

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& images,
                                    const Tensor& transforms, const Tensor& size) const {
    ASSIGN_OR_RETURN(const Shape shape, OutputShape(images, transforms, size));
    Tensor fill_value = context.num_inputs() > 3 ? context.input(3) : Tensor::Scalar(0.0F);
    RETURN_IF_ERROR(CheckScalar(fill_value, "fill_value"));
    if (shape.num_elements() <= 0) return context.Allocate(images.dtype(), shape);
    const DataType working = is_nearest_ ? images.dtype() : DataType::kFloat;
    for (const DataType dtype : {images.dtype(), working}) {
      ASSIGN_OR_RETURN(fill_value, CastTensor(fill_value, dtype, context.pool()));
    }
    ASSIGN_OR_RETURN(const Tensor outside, Filled(context, {shape[3]}, fill_value));

    Tensor result;
    const auto transform = [&](BatchPart part) -> absl::Status {
      ASSIGN_OR_RETURN(const Tensor input, CastTensor(part.Of(images), working, context.pool()));
      ASSIGN_OR_RETURN(Tensor output, context.Allocate(working, part.Of(shape)));
      const Projection projection(input, outside, fill_);
      const auto write_rows = [&](int64_t row, int64_t end) {
        for (; row < end; ++row) {
          const int64_t image = row / shape[1];
          const int64_t matrix = transforms.dim(0) == 1 ? 0 : part.begin + image;
          projection.WriteRow(image, transforms.data<float>() + 8 * matrix, row % shape[1],
                              shape[2], is_nearest_,
                              output.mutable_data() + row * shape[2] * outside.num_bytes());
        }
      };
      context.pool().ParallelFor(output.dim(0) * shape[1],
                                 static_cast<double>(shape[2] * (15 + shape[3])), write_rows);
      ASSIGN_OR_RETURN(output, CastTensor(output, images.dtype(), context.pool()));
      return part.Store(std::move(output), result);
    };
    RETURN_IF_ERROR(ForEachBatchPart(images.dtype(), shape[0],
                                     std::max(images.num_elements(), shape.num_elements()),
                                     transform));
    return result;
  }

 private:
  static absl::StatusOr<Shape> OutputShape(const Tensor& images, const Tensor& transforms,
                                           const Tensor& size) {
    if (images.rank() != 4) {
      return InvalidArgument("Input images must have rank 4, got ", images.shape());
    }
    if (transforms.shape() != Shape{1, 8} && transforms.shape() != Shape{images.dim(0), 8}) {
      return InvalidArgument("Input transform should be num_images x 8 or 1 x 8, got ",
                             transforms.shape());
    }
    if (size.shape() != Shape{2}) {
      return InvalidArgument("output shape must be 1-dimensional and have two elements, got ",
                             size.shape());
    }
    const Integers sides(size);
    if (sides[0] <= 0 || sides[1] <= 0)
      return InvalidArgument("output dimensions must be positive");
    return Shape{images.dim(0), sides[0], sides[1], images.dim(3)};
  }

  bool is_nearest_;
  Fill fill_ = Fill::kConstant;
};

}  // namespace

void RegisterImageTransformOps(OpRegistry& ops) {
  ops.Add<ProjectiveTransform>("ImageProjectiveTransformV2")
      .Add<ProjectiveTransform>("ImageProjectiveTransformV3");
}

}  // namespace tensord
