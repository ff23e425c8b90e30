#include "tensord/lib/kernels/nn/fractional_pooling_ops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/lib/kernels/random/random_source.h"
#include "tensord/lib/kernels/random/variates.h"

namespace tensord {
namespace {

// Both fill `cuts` with where each region of an axis begins, and then where the last ends. Each
// moves the stream on as far as stock's does.

// Regions of two neighboring sizes, in a random order.
void CutAtRandom(int64_t length, Philox& philox, absl::Span<int64_t> cuts) {
  const auto regions = static_cast<int64_t>(cuts.size()) - 1;
  PhiloxWords stream(std::exchange(philox, philox.Skipped((regions + 3) / 4)));
  cuts[0] = 0;
  for (int64_t i = 0; i < regions; ++i) cuts[i + 1] = length / regions + (i < length % regions);
  for (int64_t i = 1; i < regions; ++i)
    std::swap(cuts[i], cuts[i + stream.Next() % (regions + 1 - i)]);
  std::partial_sum(cuts.begin(), cuts.end(), cuts.begin());
}

// Even cuts, shifted by one random amount that keeps the first and the last region in size.
void CutEvenly(int64_t length, Philox& philox, absl::Span<int64_t> cuts) {
  const auto regions = static_cast<int64_t>(cuts.size()) - 1;
  PhiloxWords stream(std::exchange(philox, philox.Skipped(1)));
  const int64_t smaller = length / regions;
  const double pitch = static_cast<double>(length) / regions;
  const double shift =
      NextUniform<double>(stream) *
      std::min((smaller + 2) / pitch - 1, (length + 1 - smaller) / pitch - (regions - 1));
  for (int64_t i = 1; i < regions; ++i) {
    cuts[i] = static_cast<int64_t>(std::ceil(pitch * (i + shift))) - 1;
  }
  cuts.front() = 0;
  cuts.back() = length;
}

// The regions of a batch of images, by their cuts.
class Regions {
 public:
  static absl::StatusOr<Regions> Make(const Shape& images, const Tensor& row_cuts,
                                      const Tensor& column_cuts, bool overlap) {
    if (images.rank() != 4 || images.num_elements() < 0) {
      return InvalidArgument("orig_input should be a tensor of rank 4, got shape ", images);
    }
    RETURN_IF_ERROR(CheckCuts(row_cuts, "Row", images[1]));
    RETURN_IF_ERROR(CheckCuts(column_cuts, "Column", images[2]));
    return Regions(images, row_cuts.span<int64_t>(), column_cuts.span<int64_t>(), overlap);
  }

  Shape pooled_shape() const {
    return {images_[0], static_cast<int64_t>(rows_.size()) - 1,
            static_cast<int64_t>(columns_.size()) - 1, images_[3]};
  }

  // Gives the offset of each pooled pixel, and those of its region's pixels. An image is one
  // thread's.
  void ForEach(ThreadPool& pool,
               absl::FunctionRef<void(int64_t, absl::Span<const int64_t>)> visit) const {
    if (images_.num_elements() == 0) return;
    const int64_t pooled_size = pooled_shape().Product(1, 4);
    pool.ParallelFor(images_[0], 2.0 * images_.Product(1, 4), [&](int64_t image, int64_t end) {
      std::vector<int64_t> pixels;
      for (int64_t pooled = image * pooled_size; image < end; ++image) {
        for (size_t row = 1; row < rows_.size(); ++row) {
          for (size_t column = 1; column < columns_.size(); ++column, pooled += images_[3]) {
            List(image, row, column, pixels);
            visit(pooled, pixels);
          }
        }
      }
    });
  }

 private:
  Regions(Shape images, absl::Span<const int64_t> rows, absl::Span<const int64_t> columns,
          bool overlap)
      : images_(std::move(images)), rows_(rows), columns_(columns), overlap_(overlap ? 1 : 0) {}

  static absl::Status CheckCuts(const Tensor& cuts, const char* axis, int64_t length) {
    const absl::Span<const int64_t> all = cuts.span<int64_t>();
    if (std::any_of(all.begin(), all.end(), [](int64_t cut) { return cut < 0; })) {
      return InvalidArgument(axis, " sequence tensor values must not be negative");
    }
    if (all.empty() || all.back() > length ||
        std::adjacent_find(all.begin(), all.end(), std::greater_equal<>()) != all.end()) {
      return InvalidArgument(axis, " sequence tensor values must rise, up to at most ", length);
    }
    return absl::OkStatus();
  }

  // The region that ends at these cuts.
  void List(int64_t image, size_t row, size_t column, std::vector<int64_t>& pixels) const {
    pixels.clear();
    const int64_t bottom = std::min(rows_[row] + overlap_, images_[1]);
    const int64_t right = std::min(columns_[column] + overlap_, images_[2]);
    for (int64_t y = rows_[row - 1]; y < bottom; ++y) {
      for (int64_t x = columns_[column - 1]; x < right; ++x) {
        pixels.push_back(((image * images_[1] + y) * images_[2] + x) * images_[3]);
      }
    }
  }

  Shape images_;
  absl::Span<const int64_t> rows_;
  absl::Span<const int64_t> columns_;
  int64_t overlap_;
};

constexpr auto kTypes = kFullFloatTypes | kIndexTypes;

template <typename T>
using Sum = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;  // Integers wrap around.

// The first of the greatest.
template <typename T>
int64_t BestOf(const T* values, absl::Span<const int64_t> pixels) {
  return *std::max_element(pixels.begin(), pixels.end(),
                           [&](int64_t a, int64_t b) { return values[a] < values[b]; });
}

template <typename T>
T MeanOf(const T* values, absl::Span<const int64_t> pixels) {
  Sum<T> sum = 0;
  for (const int64_t pixel : pixels) sum += values[pixel];
  return static_cast<T>(sum) / static_cast<T>(pixels.size());
}

class FractionalPool {
 public:
  explicit FractionalPool(const Attrs& attrs)
      : is_max_(absl::StrContains(attrs.op(), "Max")),
        is_even_(attrs.Bool("pseudo_random")),
        overlap_(attrs.Bool("overlapping")),
        is_fixed_(attrs.Bool("deterministic")),
        ratios_(attrs.Floats("pooling_ratio")),
        source_(attrs) {
    attrs.Reject(CheckRatios());
    if (!is_fixed_ && (attrs.Int("seed") != 0 || attrs.Int("seed2") != 0)) {
      attrs.Reject(InvalidArgument("Both seed and seed2 should be 0 if deterministic is false."));
    }
  }

  absl::Status operator()(Context& context, const Tensor& x) const {
    if (x.rank() != 4) return InvalidArgument("tensor_in must be 4-dimensional, got ", x.shape());
    for (int axis = 0; axis < 4; ++axis) {
      if (static_cast<float>(x.dim(axis)) >= ratios_[axis]) continue;
      return InvalidArgument("Pooling ratio is higher than input dimension size for dimension ",
                             axis, ". Input dim size: ", x.dim(axis));
    }
    ASSIGN_OR_RETURN(Philox philox, source_.Take({}, is_fixed_ ? 0 : x.dim(1) + x.dim(2)));
    Tensor cuts[2];
    for (const int axis : {1, 2}) {
      const int64_t length = x.dim(axis);
      const auto count = static_cast<int64_t>(static_cast<float>(length) / ratios_[axis]);
      ASSIGN_OR_RETURN(cuts[axis - 1],
                       context.Allocate(DataType::kInt64, {std::min(count, length) + 1}));
      (is_even_ ? CutEvenly : CutAtRandom)(length, philox, cuts[axis - 1].mutable_span<int64_t>());
      context.set_output(axis, cuts[axis - 1]);
    }
    ASSIGN_OR_RETURN(const Regions regions, Regions::Make(x.shape(), cuts[0], cuts[1], overlap_));
    ASSIGN_OR_RETURN(Tensor y, context.Allocate(x.dtype(), regions.pooled_shape()));
    context.set_output(0, y);
    return VisitType(kTypes, x.dtype(), [&](auto tag) {
      using T = TypeOf<decltype(tag)>;
      regions.ForEach(context.pool(), [&](int64_t pooled, absl::Span<const int64_t> pixels) {
        for (int64_t c = 0; c < x.dim(3); ++c) {
          const T* const in = x.data<T>() + c;
          y.mutable_data<T>()[pooled + c] = is_max_ ? in[BestOf(in, pixels)] : MeanOf(in, pixels);
        }
      });
    });
  }

 private:
  absl::Status CheckRatios() const {
    if (ratios_.size() != 4)
      return InvalidArgument("pooling_ratio field must specify 4 dimensions");
    for (const float ratio : ratios_) {
      if (!(ratio >= 1))
        return InvalidArgument("pooling_ratio cannot be smaller than 1, got: ", ratio);
    }
    if (ratios_[0] == 1 && ratios_[3] == 1) return absl::OkStatus();
    return Unimplemented("Fractional pooling is not supported on the batch nor channel dimension.");
  }

  bool is_max_;
  bool is_even_;
  bool overlap_;
  bool is_fixed_;
  std::vector<float> ratios_;
  StatefulSource source_;
};

// The last three inputs are the gradient and the cuts.
absl::StatusOr<Regions> RegionsOfGradient(const Context& context, const Shape& images,
                                          bool overlap) {
  const absl::Span<const Tensor> in = context.inputs().last(3);
  ASSIGN_OR_RETURN(Regions regions, Regions::Make(images, in[1], in[2], overlap));
  if (in[0].shape() == regions.pooled_shape()) return regions;
  return InvalidArgument("out_backprop has shape ", in[0].shape(), ", but the sequences give ",
                         regions.pooled_shape());
}

struct FractionalMaxPoolGrad {
  explicit FractionalMaxPoolGrad(const Attrs& attrs) : overlap(attrs.Bool("overlapping")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& x, const Tensor& y,
                                    const Tensor& dy) const {
    ASSIGN_OR_RETURN(const Regions regions, RegionsOfGradient(context, x.shape(), overlap));
    if (y.shape() != dy.shape()) {
      return InvalidArgument("orig_output has shape ", y.shape(), ", but out_backprop has ",
                             dy.shape());
    }
    ASSIGN_OR_RETURN(Tensor dx, Tensor::Zeros(x.dtype(), x.shape()));
    RETURN_IF_ERROR(VisitType(kTypes, x.dtype(), [&](auto tag) {
      using T = TypeOf<decltype(tag)>;
      regions.ForEach(context.pool(), [&](int64_t pooled, absl::Span<const int64_t> pixels) {
        for (int64_t c = 0; c < x.dim(3); ++c) {
          T& sum = dx.mutable_data<T>()[BestOf(x.data<T>() + c, pixels) + c];
          sum = static_cast<T>(static_cast<Sum<T>>(sum) + dy.data<T>()[pooled + c]);
        }
      });
    }));
    return dx;
  }

  bool overlap;
};

struct FractionalAvgPoolGrad {
  explicit FractionalAvgPoolGrad(const Attrs& attrs) : overlap(attrs.Bool("overlapping")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& x_shape,
                                    const Tensor& any_dy) const {
    if (x_shape.shape() != Shape{4}) {
      return InvalidArgument("original input tensor shape must be 1-dimensional and 4 elements");
    }
    ASSIGN_OR_RETURN(const Shape shape, ReadDims(x_shape, "orig_input_tensor_shape"));
    ASSIGN_OR_RETURN(const Regions regions, RegionsOfGradient(context, shape, overlap));
    ASSIGN_OR_RETURN(const Tensor dy, CastTensor(any_dy, DataType::kDouble, context.pool()));
    ASSIGN_OR_RETURN(Tensor dx, Tensor::Zeros(DataType::kDouble, shape));
    regions.ForEach(context.pool(), [&](int64_t pooled, absl::Span<const int64_t> pixels) {
      for (const int64_t pixel : pixels) {
        for (int64_t c = 0; c < shape[3]; ++c) {
          dx.mutable_data<double>()[pixel + c] += dy.data<double>()[pooled + c] / pixels.size();
        }
      }
    });
    return CastTensor(dx, any_dy.dtype(), context.pool());
  }

  bool overlap;
};

}  // namespace

void RegisterFractionalPoolingOps(OpRegistry& ops) {
  ops.Add<FractionalPool>("FractionalMaxPool")
      .Add<FractionalPool>("FractionalAvgPool")
      .Add<FractionalMaxPoolGrad>("FractionalMaxPoolGrad")
      .Add<FractionalAvgPoolGrad>("FractionalAvgPoolGrad");
}

}  // namespace tensord
