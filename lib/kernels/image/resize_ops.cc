#include "tensord/lib/kernels/image/resize_ops.h"

#include <cstdint>
#include <cstring>
#include <vector>

#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/image/resampling.h"
#include "tensord/lib/kernels/image/sampling_kernel.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/lib/kernels/math/compute_type.h"
#include "tensord/lib/kernels/math/in_batches.h"
#include "tensord/lib/kernels/math/wrapping.h"

namespace tensord {
namespace {

// Beyond it, a float no longer tells neighboring pixels apart.
constexpr int64_t kMaxSide = (1 << 24) - 1;

struct Resizing {
  ResizedAxis down;
  ResizedAxis across;
};

absl::Status CheckImages(const Shape& shape) {
  if (shape.rank() != 4) return InvalidArgument("input must be 4-dimensional, got ", shape);
  if (shape[3] == 0) return InvalidArgument("image must have at least one channel");
  if (shape[1] == 0 || shape[2] == 0)
    return InvalidArgument("input image must be of non-zero size");
  if (shape[1] > kMaxSide || shape[2] > kMaxSide) {
    return InvalidArgument("resizing requires a height and a width below 2^24, got ", shape);
  }
  return absl::OkStatus();
}

// The shape of `images` with the height and width in `size`.
absl::StatusOr<Shape> ResizedShape(const Tensor& images, const Tensor& size) {
  RETURN_IF_ERROR(CheckImages(images.shape()));
  if (size.shape() != Shape{2}) {
    return InvalidArgument("size must be 1-dimensional and have two elements, got ", size.shape());
  }
  const Integers sides(size);
  if (sides[0] <= 0 || sides[1] <= 0) return InvalidArgument("output dimensions must be positive");
  Shape shape = {images.dim(0), sides[0], sides[1], images.dim(3)};
  RETURN_IF_ERROR(CheckImages(shape));
  return shape;
}

class ResizeOp {
 public:
  explicit ResizeOp(const Attrs& attrs) {
    if (attrs.Bool("align_corners")) alignment_ = Alignment::kCorners;
    if (!attrs.Has("half_pixel_centers") || !attrs.Bool("half_pixel_centers")) return;
    if (alignment_ == Alignment::kCorners) {
      attrs.Reject(InvalidArgument("If half_pixel_centers is True, align_corners must be False."));
    }
    alignment_ = Alignment::kCenters;
  }

 protected:
  Resizing Between(const Shape& from, const Shape& to) const {
    return {{from[1], to[1], alignment_}, {from[2], to[2], alignment_}};
  }

 private:
  Alignment alignment_ = Alignment::kLegacy;
};

using MakeFilter = Filter (ResizedAxis::*)() const;

template <MakeFilter kFilter>
struct Resize : ResizeOp {
  using ResizeOp::ResizeOp;
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& images,
                                    const Tensor& size) const {
    ASSIGN_OR_RETURN(const Shape shape, ResizedShape(images, size));
    if (shape == images.shape()) return CastTensor(images, DataType::kFloat, context.pool());
    ASSIGN_OR_RETURN(Tensor output, context.Allocate(DataType::kFloat, shape));
    if (output.num_elements() == 0) return output;
    const auto [down, across] = Between(images.shape(), shape);
    if (kFilter == &ResizedAxis::Linear) {
      Interpolate(images, down, across, context.pool(), output);
    } else {
      ApplyFilters(images, (down.*kFilter)(), (across.*kFilter)(), context.pool(), output);
    }
    return output;
  }
};

template <MakeFilter kFilter>
struct ResizeGrad : ResizeOp {
  using ResizeOp::ResizeOp;
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& grads,
                                    const Tensor& images) const {
    RETURN_IF_ERROR(CheckImages(grads.shape()));
    RETURN_IF_ERROR(CheckImages(images.shape()));
    const Shape shape = {grads.dim(0), images.dim(1), images.dim(2), grads.dim(3)};
    ASSIGN_OR_RETURN(Tensor output, context.Allocate(DataType::kFloat, shape));
    if (output.num_elements() == 0) return context.Allocate(images.dtype(), shape);
    const auto [down, across] = Between(shape, grads.shape());
    ApplyFilters(grads, (down.*kFilter)().Transposed(shape[1]),
                 (across.*kFilter)().Transposed(shape[2]), context.pool(), output);
    return CastTensor(output, images.dtype(), context.pool());
  }
};

// What tf.image.resize makes for antialiasing, and for the methods with wide kernels. The last two
// inputs are the scale and the translation.
class ScaleAndTranslateOp {
 public:
  explicit ScaleAndTranslateOp(const Attrs& attrs) : antialiases_(attrs.Bool("antialias")) {
    const absl::StatusOr<SamplingKernel> kernel =
        SamplingKernel::Named(attrs.String("kernel_type"));
    attrs.Reject(kernel.status());
    kernel_ = kernel.value_or(SamplingKernel());
  }

 protected:
  static absl::Status CheckMotion(const Context& context) {
    const Tensor& scale = context.input(2);
    const Tensor& translation = context.input(3);
    if (scale.shape() != Shape{2} || translation.shape() != Shape{2}) {
      return InvalidArgument("scale and translation must have two elements, got shapes ",
                             scale.shape(), " and ", translation.shape());
    }
    if (scale.data<float>()[0] > 0 && scale.data<float>()[1] > 0) return absl::OkStatus();
    return InvalidArgument("Scale must be greater than zero.");
  }

  // `axis` is 1 or 2.
  Filter Along(const Context& context, int axis, const Shape& from, const Shape& to) const {
    return kernel_.MakeFilter(from[axis], to[axis],
                              {context.input(2).data<float>()[axis - 1],
                               context.input(3).data<float>()[axis - 1], antialiases_});
  }

 private:
  SamplingKernel kernel_;
  bool antialiases_;
};

struct ScaleAndTranslate : ScaleAndTranslateOp {
  using ScaleAndTranslateOp::ScaleAndTranslateOp;
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& images,
                                    const Tensor& size) const {
    ASSIGN_OR_RETURN(const Shape shape, ResizedShape(images, size));
    RETURN_IF_ERROR(CheckMotion(context));
    ASSIGN_OR_RETURN(Tensor output, context.Allocate(DataType::kFloat, shape));
    if (output.num_elements() == 0) return output;
    ApplyFilters(images, Along(context, 1, images.shape(), shape),
                 Along(context, 2, images.shape(), shape), context.pool(), output);
    return output;
  }
};

struct ScaleAndTranslateGrad : ScaleAndTranslateOp {
  using ScaleAndTranslateOp::ScaleAndTranslateOp;
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& grads,
                                    const Tensor& images) const {
    RETURN_IF_ERROR(CheckImages(grads.shape()));
    RETURN_IF_ERROR(CheckImages(images.shape()));
    RETURN_IF_ERROR(CheckMotion(context));
    const Shape shape = {grads.dim(0), images.dim(1), images.dim(2), grads.dim(3)};
    ASSIGN_OR_RETURN(Tensor output, context.Allocate(DataType::kFloat, shape));
    if (output.num_elements() == 0) return output;
    ApplyFilters(grads, Along(context, 1, shape, grads.shape()).Transposed(shape[1]),
                 Along(context, 2, shape, grads.shape()).Transposed(shape[2]), context.pool(),
                 output);
    return output;
  }
};

// Calls `visit(resized, original)` with the number of each resized pixel and of its original.
template <typename Visit>
void ForEachNearest(const Resizing& resizing, const Shape& original, Visit visit) {
  const std::vector<int64_t> ys = resizing.down.Nearest();
  const std::vector<int64_t> xs = resizing.across.Nearest();
  int64_t pixel = 0;
  for (int64_t image = 0; image < original[0]; ++image) {
    for (const int64_t y : ys) {
      const int64_t row = (image * original[1] + y) * original[2];
      for (const int64_t x : xs) visit(pixel++, row + x);
    }
  }
}

struct ResizeNearest : ResizeOp {
  using ResizeOp::ResizeOp;
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& images,
                                    const Tensor& size) const {
    ASSIGN_OR_RETURN(const Shape shape, ResizedShape(images, size));
    ASSIGN_OR_RETURN(Tensor output, context.Allocate(images.dtype(), shape));
    const int64_t bytes = shape[3] * DataTypeSize(images.dtype());
    ForEachNearest(Between(images.shape(), shape), images.shape(),
                   [bytes, from = images.data(), to = output.mutable_data()](int64_t resized,
                                                                             int64_t original) {
                     std::memcpy(to + resized * bytes, from + original * bytes, bytes);
                   });
    return output;
  }
};

struct ResizeNearestGrad : ResizeOp {
  using ResizeOp::ResizeOp;
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& grads,
                                    const Tensor& size) const {
    ASSIGN_OR_RETURN(const Shape shape, ResizedShape(grads, size));
    ASSIGN_OR_RETURN(Tensor output, Tensor::Zeros(grads.dtype(), shape));
    const int64_t channels = shape[3];
    constexpr auto kTypes = kFullFloatTypes | Types<int32_t, int8_t, uint8_t>();
    RETURN_IF_ERROR(VisitType(kTypes, grads.dtype(), [&](auto tag) {
      using T = decltype(Wrapping(TypeOf<decltype(tag)>()));
      ForEachNearest(Between(shape, grads.shape()), shape, [&](int64_t resized, int64_t original) {
        for (int64_t c = 0; c < channels; ++c) {
          output.mutable_data<T>()[original * channels + c] +=
              grads.data<T>()[resized * channels + c];
        }
      });
    }));
    return output;
  }
};

}  // namespace

void RegisterResizeOps(OpRegistry& ops) {
  ops.Add<Resize<&ResizedAxis::Linear>>("ResizeBilinear")
      .Add<Resize<&ResizedAxis::Cubic>>("ResizeBicubic")
      .Add<Resize<&ResizedAxis::Area>>("ResizeArea")
      .Add<ResizeGrad<&ResizedAxis::Linear>>("ResizeBilinearGrad")
      .Add<ResizeGrad<&ResizedAxis::Cubic>>("ResizeBicubicGrad")
      .Add<ScaleAndTranslate>("ScaleAndTranslate")
      .Add<ScaleAndTranslateGrad>("ScaleAndTranslateGrad")
      .Add<ResizeNearest>("ResizeNearestNeighbor")
      .Add<ResizeNearestGrad>("ResizeNearestNeighborGrad", Types<int8_t, uint8_t>())
      .Add<InBatches<Widened<ResizeNearestGrad>>>("ResizeNearestNeighborGrad");
}

}  // namespace tensord
