#include "tensord/lib/kernels/image/suppression_ops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <queue>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "tensord/lib/kernels/math/cast.h"

namespace tensord {
namespace {

// Of two boxes, each given by two opposite corners.
float IntersectionOverUnion(const float* a, const float* b) {
  const auto area = [](const float* box) {
    return std::abs((box[2] - box[0]) * (box[3] - box[1]));
  };
  const auto shared = [&](int axis) {
    const auto [a_low, a_high] = std::minmax(a[axis], a[axis + 2]);
    const auto [b_low, b_high] = std::minmax(b[axis], b[axis + 2]);
    return std::max(std::min(a_high, b_high) - std::max(a_low, b_low), 0.0F);
  };
  if (area(a) <= 0 || area(b) <= 0) return 0;
  const float intersection = shared(0) * shared(1);
  return intersection / (area(a) + area(b) - intersection);
}

struct Candidate {
  // The better one is greater.
  bool operator<(const Candidate& other) const {
    return score != other.score ? score < other.score : box > other.box;
  }

  int32_t box;
  float score;
  size_t rivals_met = 0;  // How many of the chosen boxes have had their effect on the score.
};

struct Suppression {
  // Chooses boxes, best first. Box i has the score `scores[i * stride]`.
  std::vector<Candidate> Choose(const float* scores, int64_t stride, int64_t count,
                                absl::FunctionRef<float(int64_t, int64_t)> overlap) const {
    std::vector<Candidate> all;
    for (int32_t box = 0; box < count; ++box) {
      if (scores[box * stride] > min_score) all.push_back({box, scores[box * stride]});
    }
    std::priority_queue<Candidate> waiting(std::less<Candidate>(), std::move(all));
    std::vector<Candidate> chosen;
    while (chosen.size() < max_boxes && !waiting.empty()) {
      Candidate best = waiting.top();
      waiting.pop();
      const float score = best.score;
      // The latest rivals first: their scores are nearest, so they are likeliest to overlap.
      for (size_t i = chosen.size(); i > best.rivals_met && best.score > min_score; --i) {
        best.score = Lowered(best.score, overlap(best.box, chosen[i - 1].box));
      }
      best.rivals_met = chosen.size();
      if (best.score == score) {
        chosen.push_back(best);
      } else if (best.score > min_score) {
        waiting.push(best);
      }
    }
    return chosen;
  }

  // With a sigma, by the Gaussian of soft suppression (Bodla et al., 2017).
  float Lowered(float score, float overlap) const {
    if (sigma > 0) return score * std::exp(-0.5F / sigma * overlap * overlap);
    return overlap > max_overlap ? -std::numeric_limits<float>::infinity() : score;
  }

  int64_t max_boxes = 0;
  float max_overlap = 0;
  float min_score = std::numeric_limits<float>::lowest();
  float sigma = 0;
};

// Leaves `value` as it is if the op has no such input.
template <typename T>
absl::Status ReadOption(Context& context, int index, const char* name, T& value) {
  if (index >= context.num_inputs()) return absl::OkStatus();
  const Tensor& input = context.input(index);
  if (input.rank() != 0) {
    return InvalidArgument(name, " must be 0-D, got shape ", input.shape(),
                           " (Shape must be rank 0 but is rank ", input.rank(), ")");
  }
  ASSIGN_OR_RETURN(const Tensor number, CastTensor(input, DataTypeOf<T>(), context.pool()));
  value = number.scalar<T>();
  return absl::OkStatus();
}

absl::Status CheckRank(const Tensor& tensor, const char* name, int rank) {
  if (tensor.rank() == rank) return absl::OkStatus();
  return InvalidArgument(name, " must be ", rank, "-D, got shape ", tensor.shape(),
                         " (Shape must be rank ", rank, " but is rank ", tensor.rank(), ")");
}

absl::Status CheckSizes(int64_t boxes, int64_t scores) {
  if (boxes > std::numeric_limits<int32_t>::max())
    return InvalidArgument("Too many boxes: ", boxes);
  if (boxes == scores) return absl::OkStatus();
  return InvalidArgument("scores has incompatible shape (Dimensions must be equal, but are ", boxes,
                         " and ", scores, ")");
}

absl::Status CheckCorners(int64_t columns, float iou_threshold) {
  if (columns != 4) {
    return InvalidArgument("boxes must have 4 columns (Dimension must be 4 but is ", columns, ")");
  }
  if (iou_threshold >= 0 && iou_threshold <= 1) return absl::OkStatus();
  return InvalidArgument("iou_threshold must be in [0, 1]");
}

// Each version adds inputs and outputs to the last. With overlaps, those take the boxes' place.
class NonMaxSuppression {
 public:
  explicit NonMaxSuppression(const Attrs& attrs)
      : has_overlaps_(attrs.op() == "NonMaxSuppressionWithOverlaps"),
        pads_(attrs.Has("pad_to_max_output_size") && attrs.Bool("pad_to_max_output_size")) {
    if (attrs.Has("iou_threshold")) defaults_.max_overlap = attrs.Float("iou_threshold");
  }

  absl::Status operator()(Context& context, const Tensor& any_boxes,
                          const Tensor& any_scores) const {
    ASSIGN_OR_RETURN(const Suppression suppression, ReadOptions(context));
    RETURN_IF_ERROR(CheckRank(any_boxes, has_overlaps_ ? "overlaps" : "boxes", 2));
    const int64_t count = any_boxes.dim(0);
    if (!has_overlaps_) {
      RETURN_IF_ERROR(CheckCorners(any_boxes.dim(1), suppression.max_overlap));
    } else if (any_boxes.dim(1) != count) {
      return InvalidArgument("overlaps must be square, got ", any_boxes.shape());
    }
    RETURN_IF_ERROR(CheckRank(any_scores, "scores", 1));
    RETURN_IF_ERROR(CheckSizes(count, any_scores.dim(0)));
    ASSIGN_OR_RETURN(const Tensor boxes, CastTensor(any_boxes, DataType::kFloat, context.pool()));
    ASSIGN_OR_RETURN(Tensor scores, CastTensor(any_scores, DataType::kFloat, context.pool()));
    const float* const rows = boxes.data<float>();
    const std::vector<Candidate> chosen =
        suppression.Choose(scores.data<float>(), 1, count, [&](int64_t a, int64_t b) {
          return has_overlaps_ ? rows[a * count + b]
                               : IntersectionOverUnion(rows + 4 * a, rows + 4 * b);
        });

    const auto valid = static_cast<int32_t>(chosen.size());
    const Shape shape = {pads_ ? suppression.max_boxes : valid};
    ASSIGN_OR_RETURN(Tensor indices, Tensor::Zeros(DataType::kInt32, shape));
    ASSIGN_OR_RETURN(scores, Tensor::Zeros(DataType::kFloat, shape));
    for (int32_t i = 0; i < valid; ++i) {
      indices.mutable_data<int32_t>()[i] = chosen[i].box;
      scores.mutable_data<float>()[i] = chosen[i].score;
    }
    context.set_output(0, std::move(indices));
    const int last = context.num_outputs() - 1;
    if (last > 0) context.set_output(last, Tensor::Scalar(valid));
    if (last > 1) {
      ASSIGN_OR_RETURN(scores, CastTensor(scores, any_scores.dtype(), context.pool()));
      context.set_output(1, std::move(scores));
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<Suppression> ReadOptions(Context& context) const {
    Suppression options = defaults_;
    RETURN_IF_ERROR(ReadOption(context, 2, "max_output_size", options.max_boxes));
    RETURN_IF_ERROR(ReadOption(context, 3, has_overlaps_ ? "overlap_threshold" : "iou_threshold",
                               options.max_overlap));
    RETURN_IF_ERROR(ReadOption(context, 4, "score_threshold", options.min_score));
    RETURN_IF_ERROR(ReadOption(context, 5, "soft_nms_sigma", options.sigma));
    if (options.max_boxes < 0) return InvalidArgument("output size must be non-negative");
    if (!(options.sigma >= 0)) return InvalidArgument("soft_nms_sigma must be >= 0");
    return options;
  }

  bool has_overlaps_;
  bool pads_;
  Suppression defaults_;
};

// For each image of a batch: suppresses within each class, and keeps the best of all classes.
class CombinedNonMaxSuppression {
 public:
  explicit CombinedNonMaxSuppression(const Attrs& attrs)
      : pads_per_class_(attrs.Bool("pad_per_class")), clips_(attrs.Bool("clip_boxes")) {}

  absl::Status operator()(Context& context, const Tensor& boxes, const Tensor& scores) const {
    Suppression suppression;
    int64_t size = 0;
    RETURN_IF_ERROR(ReadOption(context, 2, "max_size_per_class", suppression.max_boxes));
    RETURN_IF_ERROR(ReadOption(context, 3, "max_total_size", size));
    RETURN_IF_ERROR(ReadOption(context, 4, "iou_threshold", suppression.max_overlap));
    RETURN_IF_ERROR(ReadOption(context, 5, "score_threshold", suppression.min_score));
    if (suppression.max_boxes <= 0) return InvalidArgument("max_size_per_class must be positive");
    if (size <= 0) return InvalidArgument("max_total_size must be > 0");
    RETURN_IF_ERROR(CheckRank(boxes, "boxes", 4));
    RETURN_IF_ERROR(CheckRank(scores, "scores", 3));
    RETURN_IF_ERROR(CheckCorners(boxes.dim(3), suppression.max_overlap));
    RETURN_IF_ERROR(CheckSizes(boxes.dim(1), scores.dim(1)));
    const int64_t batch = boxes.dim(0);
    const int64_t classes = scores.dim(2);
    if (scores.dim(0) != batch)
      return InvalidArgument("boxes and scores must have same batch size");
    if (boxes.dim(2) != 1 && boxes.dim(2) != classes) {
      return InvalidArgument("third dimension of boxes must be either 1 or num classes");
    }
    if (pads_per_class_) size = std::min(size, suppression.max_boxes * std::min(classes, size));

    Outputs out;
    ASSIGN_OR_RETURN(out.boxes, Tensor::Zeros(DataType::kFloat, {batch, size, 4}));
    ASSIGN_OR_RETURN(out.scores, Tensor::Zeros(DataType::kFloat, {batch, size}));
    ASSIGN_OR_RETURN(out.classes, Tensor::Zeros(DataType::kFloat, {batch, size}));
    ASSIGN_OR_RETURN(out.counts, Tensor::Zeros(DataType::kInt32, {batch}));
    const double nanos = 20.0 * static_cast<double>(scores.shape().Product(1, 3));
    context.pool().ParallelFor(batch, nanos, [&](int64_t image, int64_t end) {
      for (; image < end && scores.num_elements() > 0; ++image) {
        Detect(suppression, boxes, scores, image, out);
      }
    });
    context.set_output(0, std::move(out.boxes));
    context.set_output(1, std::move(out.scores));
    context.set_output(2, std::move(out.classes));
    context.set_output(3, std::move(out.counts));
    return absl::OkStatus();
  }

 private:
  struct Outputs {
    Tensor boxes;
    Tensor scores;
    Tensor classes;
    Tensor counts;
  };

  struct Detection {
    const float* box;
    float score;
    int64_t label;
  };

  void Detect(const Suppression& suppression, const Tensor& boxes, const Tensor& scores,
              int64_t image, Outputs& out) const {
    const int64_t count = scores.dim(1);
    const int64_t classes = scores.dim(2);
    std::vector<Detection> found;
    for (int64_t label = 0; label < classes; ++label) {
      const auto box_at = [&](int64_t box) {
        const int64_t shapes = boxes.dim(2);
        return boxes.data<float>() + 4 * ((image * count + box) * shapes + label % shapes);
      };
      const auto overlap = [&](int64_t a, int64_t b) {
        return IntersectionOverUnion(box_at(a), box_at(b));
      };
      const float* const first_score = scores.data<float>() + image * count * classes + label;
      for (const Candidate& chosen : suppression.Choose(first_score, classes, count, overlap)) {
        found.push_back({box_at(chosen.box), chosen.score, label});
      }
    }
    std::stable_sort(found.begin(), found.end(),
                     [](const Detection& a, const Detection& b) { return a.score > b.score; });
    found.resize(std::min<size_t>(found.size(), out.scores.dim(1)));
    out.counts.mutable_data<int32_t>()[image] = static_cast<int32_t>(found.size());
    int64_t at = image * out.scores.dim(1);
    for (const auto& [box, score, label] : found) {
      std::transform(box, box + 4, out.boxes.mutable_data<float>() + 4 * at,
                     [&](float edge) { return clips_ ? std::clamp(edge, 0.0F, 1.0F) : edge; });
      out.scores.mutable_data<float>()[at] = score;
      out.classes.mutable_data<float>()[at++] = static_cast<float>(label);
    }
  }

  bool pads_per_class_;
  bool clips_;
};

}  // namespace

void RegisterSuppressionOps(OpRegistry& ops) {
  for (const char* op :
       {"NonMaxSuppression", "NonMaxSuppressionV2", "NonMaxSuppressionV3", "NonMaxSuppressionV4",
        "NonMaxSuppressionV5", "NonMaxSuppressionWithOverlaps"}) {
    ops.Add<NonMaxSuppression>(op);
  }
  ops.Add<CombinedNonMaxSuppression>("CombinedNonMaxSuppression");
}

}  // namespace tensord
