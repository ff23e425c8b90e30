#include "tensord/lib/kernels/image/distorted_box_ops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/lib/kernels/random/random_source.h"
#include "tensord/lib/kernels/random/variates.h"

namespace tensord {
namespace {

// The pixels [top, bottom) by [left, right).
struct Box {
  float area() const { return static_cast<float>((bottom - top) * (right - left)); }

  float AreaSharedWith(const Box& other) const {
    const Box both = {std::max(top, other.top), std::max(left, other.left),
                      std::min(bottom, other.bottom), std::min(right, other.right)};
    return both.top < both.bottom && both.left < both.right ? both.area() : 0;
  }

  int64_t top;
  int64_t left;
  int64_t bottom;
  int64_t right;
};

struct Interval {
  float low = 0;
  float high = 0;
};

Interval ReadInterval(const Attrs& attrs, const char* name, float limit) {
  const std::vector<float> ends = attrs.Floats(name);
  if (ends.size() == 2 && ends[0] > 0 && ends[1] > 0 && ends[0] <= limit && ends[1] <= limit) {
    return {ends[0], ends[1]};
  }
  attrs.Reject(InvalidArgument(name, " must be two numbers in (0, ", limit, "]"));
  return {};
}

// To the nearest whole number, but no further than any image reaches.
int64_t Rounded(float x) { return std::llrint(std::min(x, 0x1p31F)); }

// A box whose width is `ratio` times its height, with a share of the image's area, if it finds one.
// Each rounding and each draw is stock's.
std::optional<Box> DrawCrop(const Box& image, Interval share, float ratio, PhiloxWords& stream) {
  if (image.area() <= 0 || share.low > share.high || ratio <= 0) return std::nullopt;
  const auto area_for = [&](float part) {
    return part * static_cast<float>(image.right) * static_cast<float>(image.bottom);
  };
  const Interval area = {area_for(share.low), area_for(share.high)};
  const auto sized = [&](int64_t height) {
    return Box{0, 0, height, Rounded(static_cast<float>(height) * ratio)};
  };
  const auto below = [&](int64_t limit) { return limit > 0 ? stream.Next() % limit : 0; };

  int64_t tallest = Rounded(std::sqrt(area.high / ratio));
  if (sized(tallest).right > image.right) {
    tallest = static_cast<int64_t>((static_cast<double>(image.right) + 0.5 - 1e-7F) / ratio);
    if (sized(tallest).right > image.right) --tallest;
  }
  tallest = std::min(tallest, image.bottom);
  const int64_t shortest = Rounded(std::sqrt(area.low / ratio));
  Box crop = sized(shortest < tallest ? shortest + below(tallest - shortest + 1) : tallest);
  if (crop.area() < area.low) crop = sized(crop.bottom + 1);
  if (crop.area() > area.high) crop = sized(crop.bottom - 1);
  if (crop.area() < area.low || crop.area() > area.high ||
      !InRange(crop.bottom - 1, image.bottom) || !InRange(crop.right - 1, image.right)) {
    return std::nullopt;
  }
  const int64_t top = below(image.bottom - crop.bottom);
  const int64_t left = below(image.right - crop.right);
  return Box{top, left, top + crop.bottom, left + crop.right};
}

class BoxSampler {
 public:
  explicit BoxSampler(const Attrs& attrs)
      : ratio_(ReadInterval(attrs, "aspect_ratio_range", std::numeric_limits<float>::max())),
        area_(ReadInterval(attrs, "area_range", 1)),
        attempts_(attrs.Int("max_attempts")),
        image_is_default_(attrs.Bool("use_image_if_no_bounding_boxes")),
        coverage_(attrs.Has("min_object_covered") ? attrs.Float("min_object_covered") : 0) {
    if (attempts_ <= 0) attrs.Reject(InvalidArgument("max_attempts must be positive"));
  }

  // An attempt draws at most four words.
  uint64_t blocks() const { return attempts_; }

  absl::Status Sample(Context& context, const Philox& philox) const {
    ASSIGN_OR_RETURN(const Box image, ReadImage(context.input(0)));
    ASSIGN_OR_RETURN(const std::vector<Box> objects, ReadObjects(context.input(1), image));
    float coverage = coverage_;
    if (context.num_inputs() > 2) {
      RETURN_IF_ERROR(CheckScalar(context.input(2), "min_object_covered"));
      coverage = context.input(2).scalar<float>();
    }
    if (!(coverage >= 0)) {
      return InvalidArgument("Min object covered must be non-negative: ", coverage);
    }
    PhiloxWords stream(philox);
    for (int64_t attempt = 1; attempt <= attempts_; ++attempt) {
      if (attempt % 4096 == 0) RETURN_IF_ERROR(context.step().cancellation.status());
      const float ratio = NextUniform<float>(stream) * (ratio_.high - ratio_.low) + ratio_.low;
      const std::optional<Box> crop = DrawCrop(image, area_, ratio, stream);
      const auto is_covered = [&](const Box& object) {
        return object.area() >= 1 && crop->AreaSharedWith(object) / object.area() >= coverage;
      };
      if (crop && std::any_of(objects.begin(), objects.end(), is_covered)) {
        return SetOutputs(context, *crop, image);
      }
    }
    return SetOutputs(context, image, image);
  }

 private:
  static absl::StatusOr<Box> ReadImage(const Tensor& size) {
    if (size.shape() != Shape{3}) {
      return InvalidArgument("image_size must contain 3 elements, got shape ", size.shape());
    }
    const Integers sides(size);
    constexpr int64_t kLimit = std::numeric_limits<int32_t>::max();
    if (InRange(sides[0], kLimit) && InRange(sides[1], kLimit))
      return Box{0, 0, sides[0], sides[1]};
    return InvalidArgument("An image cannot be ", sides[0], " by ", sides[1]);
  }

  absl::StatusOr<std::vector<Box>> ReadObjects(const Tensor& boxes, const Box& image) const {
    if (boxes.rank() != 3 || boxes.dim(2) != 4) {
      return InvalidArgument("bounding boxes must have shape [batch, N, 4], got ", boxes.shape());
    }
    const absl::Span<const float> edges = boxes.span<float>();
    for (const float edge : edges) {
      if (edge >= 0 && edge <= 1) continue;
      return InvalidArgument("All bounding box coordinates must be in [0.0, 1.0]: ", edge);
    }
    const auto pixel = [&](size_t i, int64_t side) {
      return static_cast<int64_t>(edges[i] * static_cast<float>(side));
    };
    std::vector<Box> objects;
    for (size_t i = 0; i < edges.size(); i += 4) {
      objects.push_back({pixel(i, image.bottom), pixel(i + 1, image.right),
                         pixel(i + 2, image.bottom), pixel(i + 3, image.right)});
    }
    if (!objects.empty()) return objects;
    if (image_is_default_) return std::vector<Box>{image};
    return InvalidArgument("No bounding boxes provided as input. To crop anywhere in the image, ",
                           "set use_image_if_no_bounding_boxes");
  }

  // The arguments of a Slice, and the crop as a box.
  static absl::Status SetOutputs(Context& context, const Box& crop, const Box& image) {
    const Tensor slice[] = {
        Tensor::Vector<int64_t>({crop.top, crop.left, 0}),
        Tensor::Vector<int64_t>({crop.bottom - crop.top, crop.right - crop.left, -1})};
    for (const int i : {0, 1}) {
      ASSIGN_OR_RETURN(Tensor output,
                       CastTensor(slice[i], context.input(0).dtype(), context.pool()));
      context.set_output(i, std::move(output));
    }
    const auto y = [&](int64_t row) { return static_cast<float>(row) / image.bottom; };
    const auto x = [&](int64_t column) { return static_cast<float>(column) / image.right; };
    context.set_output(
        2, Tensor::Vector<float>({y(crop.top), x(crop.left), y(crop.bottom), x(crop.right)})
               .Reshaped({1, 1, 4}));
    return absl::OkStatus();
  }

  Interval ratio_;
  Interval area_;
  int64_t attempts_;
  bool image_is_default_;
  float coverage_;
};

// A source's inputs come last.
template <typename Source>
struct SampleDistortedBox {
  explicit SampleDistortedBox(const Attrs& attrs) : sampler(attrs), source(attrs) {}

  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(const Philox philox,
                     source.Take(context.inputs().last(Source::kNumInputs), sampler.blocks()));
    return sampler.Sample(context, philox);
  }

  BoxSampler sampler;
  Source source;
};

}  // namespace

void RegisterDistortedBoxOps(OpRegistry& ops) {
  ops.Add<SampleDistortedBox<StatefulSource>>("SampleDistortedBoundingBox")
      .Add<SampleDistortedBox<StatefulSource>>("SampleDistortedBoundingBoxV2")
      .Add<SampleDistortedBox<SeedSource>>("StatelessSampleDistortedBoundingBox");
}

}  // namespace tensord
