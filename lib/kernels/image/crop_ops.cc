#include "tensord/lib/kernels/image/crop_ops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/cast.h"

namespace tensord {
namespace {

// Where a row or a column of a crop lies in its image.
struct Sample {
  bool is_inside = false;
  int64_t lower = 0;
  int64_t upper = 0;
  float fraction = 0;
};

// The box's edges `from` and `to` are 0 at the image's first pixel and 1 at its last.
std::vector<Sample> SampleAxis(float from, float to, int64_t image_size, int64_t crop_size,
                               bool is_nearest) {
  const auto last = static_cast<float>(image_size - 1);
  const float step = crop_size > 1 ? (to - from) * last / static_cast<float>(crop_size - 1) : 0;
  const float start = crop_size > 1 ? from * last : 0.5F * (from + to) * last;
  std::vector<Sample> samples(crop_size);
  for (int64_t i = 0; i < crop_size; ++i) {
    float at = start + static_cast<float>(i) * step;
    if (!(at >= 0 && at <= last)) continue;
    if (is_nearest) at = std::round(at);
    // `last` may have been rounded up.
    const auto pixel = [&](float x) { return std::min(static_cast<int64_t>(x), image_size - 1); };
    samples[i] = {true, pixel(at), pixel(std::ceil(at)), at - std::floor(at)};
  }
  return samples;
}

// One pixel of a crop, and the offsets of the four pixels around it in the batch of images.
struct CropPixel {
  int64_t row;
  int64_t column;
  int64_t offset;  // In the batch of crops.
  int64_t top_left;
  int64_t top_right;
  int64_t bottom_left;
  int64_t bottom_right;
  float down;
  float across;
};

// Boxes, each in one of a batch of images, and the size to which they are resized.
class Crops {
 public:
  static absl::StatusOr<Crops> Make(const Shape& images, const Tensor& boxes, const Tensor& owners,
                                    int64_t height, int64_t width) {
    if (images.rank() != 4) return InvalidArgument("input image must be 4-D, got ", images);
    if (images[1] <= 0 || images[2] <= 0) {
      return InvalidArgument("image dimensions must be positive, got ", images);
    }
    if (height <= 0 || width <= 0) return InvalidArgument("crop dimensions must be positive");
    const int64_t count = owners.num_elements();
    if (count > 0 || boxes.num_elements() > 0) {
      if (boxes.rank() != 2) return InvalidArgument("boxes must be 2-D, got ", boxes.shape());
      if (boxes.dim(1) != 4) return InvalidArgument("boxes must have 4 columns");
      if (owners.rank() != 1) return InvalidArgument("box_index must be 1-D, got ", owners.shape());
      if (count != boxes.dim(0)) return InvalidArgument("box_index has incompatible shape");
    }
    for (const int32_t owner : owners.span<int32_t>()) {
      if (owner < 0 || owner >= images[0]) {
        return OutOfRange("box_index has values outside [0, batch_size)");
      }
    }
    return Crops(images, {count, height, width, images[3]}, boxes, owners);
  }

  // The same for crops with the gradient `grads`.
  static absl::StatusOr<Crops> OfGradient(const Shape& images, const Tensor& boxes,
                                          const Tensor& owners, const Tensor& grads) {
    if (grads.rank() != 4) return InvalidArgument("grads image must be 4-D, got ", grads.shape());
    ASSIGN_OR_RETURN(Crops crops, Make(images, boxes, owners, grads.dim(1), grads.dim(2)));
    if (crops.shape() == grads.shape()) return crops;
    return InvalidArgument("grads has shape ", grads.shape(), ", but the crops have ",
                           crops.shape());
  }

  const Shape& shape() const { return shape_; }
  int64_t owner(int64_t box) const { return owners_[box]; }
  double nanos_per_box() const { return 3.0 * static_cast<double>(shape_.Product(1, 4)); }

  // Calls `visit(CropPixel)` for those that lie inside the image. The crops must have elements.
  template <typename Visit>
  void ForEachPixel(int64_t box, bool is_nearest, Visit visit) const {
    const float* const edges = boxes_ + 4 * box;
    const auto ys = SampleAxis(edges[0], edges[2], images_[1], shape_[1], is_nearest);
    const auto xs = SampleAxis(edges[1], edges[3], images_[2], shape_[2], is_nearest);
    const auto at = [&](int64_t y, int64_t x) {
      return ((owner(box) * images_[1] + y) * images_[2] + x) * images_[3];
    };
    for (int64_t row = 0; row < shape_[1]; ++row) {
      const Sample& y = ys[row];
      for (int64_t column = 0; y.is_inside && column < shape_[2]; ++column) {
        const Sample& x = xs[column];
        if (!x.is_inside) continue;
        visit(CropPixel{row, column, ((box * shape_[1] + row) * shape_[2] + column) * shape_[3],
                        at(y.lower, x.lower), at(y.lower, x.upper), at(y.upper, x.lower),
                        at(y.upper, x.upper), y.fraction, x.fraction});
      }
    }
  }

 private:
  Crops(Shape images, Shape shape, const Tensor& boxes, const Tensor& owners)
      : images_(std::move(images)),
        shape_(std::move(shape)),
        boxes_(boxes.data<float>()),
        owners_(owners.data<int32_t>()) {}

  Shape images_;
  Shape shape_;
  const float* boxes_;
  const int32_t* owners_;
};

float Lerp(float from, float to, float fraction) { return from + (to - from) * fraction; }

struct CropAndResize {
  explicit CropAndResize(const Attrs& attrs)
      : is_nearest(attrs.String("method") == "nearest"),
        outside(attrs.Float("extrapolation_value")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& any_images, const Tensor& boxes,
                                    const Tensor& owners, const Tensor& size) const {
    if (size.shape() != Shape{2}) {
      return InvalidArgument("crop_size must be 1-D and have two elements, got ", size.shape());
    }
    const Integers sides(size);
    ASSIGN_OR_RETURN(const Crops crops,
                     Crops::Make(any_images.shape(), boxes, owners, sides[0], sides[1]));
    for (const float edge : boxes.span<float>()) {
      if (!std::isfinite(edge)) {
        return InvalidArgument("Boxes contains at least one element that is not finite");
      }
    }
    ASSIGN_OR_RETURN(Tensor output, context.Allocate(DataType::kFloat, crops.shape()));
    if (output.num_elements() == 0) return output;
    ASSIGN_OR_RETURN(const Tensor images, CastTensor(any_images, DataType::kFloat, context.pool()));
    const float* const in = images.data<float>();
    auto* const out = output.mutable_data<float>();
    const int64_t channels = images.dim(3);
    const auto sample = [&](const CropPixel& p) {
      if (is_nearest) {
        std::copy_n(in + p.top_left, channels, out + p.offset);
        return;
      }
      for (int64_t c = 0; c < channels; ++c) {
        out[p.offset + c] =
            Lerp(Lerp(in[p.top_left + c], in[p.top_right + c], p.across),
                 Lerp(in[p.bottom_left + c], in[p.bottom_right + c], p.across), p.down);
      }
    };
    const int64_t crop_size = crops.shape().Product(1, 4);
    context.pool().ParallelFor(output.dim(0), crops.nanos_per_box(), [&](int64_t box, int64_t end) {
      for (; box < end; ++box) {
        std::fill_n(out + box * crop_size, crop_size, outside);
        crops.ForEachPixel(box, is_nearest, sample);
      }
    });
    return output;
  }

  bool is_nearest;
  float outside;
};

struct CropAndResizeGradImage {
  explicit CropAndResizeGradImage(const Attrs& attrs)
      : is_nearest(attrs.String("method") == "nearest"), dtype(attrs.Type("T")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& grads, const Tensor& boxes,
                                    const Tensor& owners, const Tensor& size) const {
    if (size.shape() != Shape{4}) {
      return InvalidArgument("image_size must be 1-D and have 4 elements, got ", size.shape());
    }
    ASSIGN_OR_RETURN(const Shape shape, ReadDims(size, "image_size"));
    ASSIGN_OR_RETURN(const Crops crops, Crops::OfGradient(shape, boxes, owners, grads));
    ASSIGN_OR_RETURN(Tensor sums, Tensor::Zeros(DataType::kFloat, shape));
    auto* const out = sums.mutable_data<float>();
    const auto add = [&](const CropPixel& p, int64_t to, float weight) {
      const float* const from = grads.data<float>() + p.offset;
      for (int64_t c = 0; weight != 0 && c < shape[3]; ++c) out[to + c] += weight * from[c];
    };
    const auto spread = [&](const CropPixel& p) {
      add(p, p.top_left, (1 - p.down) * (1 - p.across));
      add(p, p.top_right, (1 - p.down) * p.across);
      add(p, p.bottom_left, p.down * (1 - p.across));
      add(p, p.bottom_right, p.down * p.across);
    };
    // Boxes overlap, so each image is one thread's.
    const auto sum_images = [&](int64_t begin, int64_t end) {
      for (int64_t box = 0; box < grads.dim(0); ++box) {
        if (!InRange(crops.owner(box) - begin, end - begin)) continue;
        crops.ForEachPixel(box, is_nearest, spread);
      }
    };
    if (grads.num_elements() > 0) {
      context.pool().ParallelFor(shape[0], crops.nanos_per_box() * grads.dim(0) / shape[0],
                                 sum_images);
    }
    return CastTensor(sums, dtype, context.pool());
  }

  bool is_nearest;
  DataType dtype;
};

struct CropAndResizeGradBoxes {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& grads, const Tensor& any_images,
                                    const Tensor& boxes, const Tensor& owners) const {
    ASSIGN_OR_RETURN(const Crops crops,
                     Crops::OfGradient(any_images.shape(), boxes, owners, grads));
    ASSIGN_OR_RETURN(Tensor output, Tensor::Zeros(DataType::kFloat, {grads.dim(0), 4}));
    if (grads.num_elements() == 0) return output;
    ASSIGN_OR_RETURN(const Tensor images, CastTensor(any_images, DataType::kFloat, context.pool()));
    const float* const in = images.data<float>();
    // A sample moves with each edge of its axis as much as it is near to that edge.
    const auto share = [&](int axis, int64_t position, float slope, float* edges) {
      const auto last = static_cast<float>(grads.dim(axis) - 1);
      const float way = last > 0 ? static_cast<float>(position) / last : 0.5F;
      slope *= static_cast<float>(images.dim(axis) - 1);
      edges[axis - 1] += slope * (1 - way);
      edges[axis + 1] += slope * way;
    };
    const auto differentiate = [&](int64_t box) {
      crops.ForEachPixel(box, /*is_nearest=*/false, [&](const CropPixel& p) {
        float down = 0;
        float across = 0;
        for (int64_t c = 0; c < grads.dim(3); ++c) {
          const float grad = grads.data<float>()[p.offset + c];
          down += grad * Lerp(in[p.bottom_left + c] - in[p.top_left + c],
                              in[p.bottom_right + c] - in[p.top_right + c], p.across);
          across += grad * Lerp(in[p.top_right + c] - in[p.top_left + c],
                                in[p.bottom_right + c] - in[p.bottom_left + c], p.down);
        }
        share(1, p.row, down, output.mutable_data<float>() + 4 * box);
        share(2, p.column, across, output.mutable_data<float>() + 4 * box);
      });
    };
    context.pool().ParallelFor(grads.dim(0), crops.nanos_per_box(), [&](int64_t box, int64_t end) {
      for (; box < end; ++box) differentiate(box);
    });
    return output;
  }
};

}  // namespace

void RegisterCropOps(OpRegistry& ops) {
  ops.Add<CropAndResize>("CropAndResize")
      .Add<CropAndResizeGradImage>("CropAndResizeGradImage")
      .Add<CropAndResizeGradBoxes>("CropAndResizeGradBoxes");
}

}  // namespace tensord
