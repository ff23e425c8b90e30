#include "tensord/lib/kernels/nn/ctc_ops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/framework/copy_elements.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/lib/kernels/nn/ctc_beam.h"
#include "tensord/platform/mutex.h"

namespace tensord {
namespace {

// Logits of shape [time, batch, classes], as doubles, and how many frames each example has.
struct Frames {
  static absl::StatusOr<Frames> Read(Context& context, const Tensor& inputs,
                                     const Tensor& lengths) {
    if (inputs.rank() != 3 || inputs.dim(0) == 0 || inputs.dim(2) == 0) {
      return InvalidArgument("inputs is not a 3-Tensor with a frame and a class: ", inputs.shape());
    }
    RETURN_IF_ERROR(CheckVector(lengths, "sequence_length"));
    if (lengths.dim(0) != inputs.dim(1)) {
      return FailedPrecondition("len(sequence_length) != batch_size: ", lengths.dim(0), " vs. ",
                                inputs.dim(1));
    }
    for (int64_t b = 0; b < lengths.dim(0); ++b) {
      if (!InRange(lengths.data<int32_t>()[b], inputs.dim(0) + 1)) {
        return FailedPrecondition("want 0 <= sequence_length(", b, ") <= ", inputs.dim(0));
      }
    }
    ASSIGN_OR_RETURN(Tensor logits, CastTensor(inputs, DataType::kDouble, context.pool()));
    return Frames{std::move(logits), lengths.span<int32_t>()};
  }

  int64_t batch() const { return logits.dim(1); }
  int64_t classes() const { return logits.dim(2); }
  int64_t Offset(int64_t time, int64_t example) const {
    return (time * batch() + example) * classes();
  }

  // Writes a frame's log probabilities to `row`.
  void LogSoftmax(int64_t time, int64_t example, double* row) const {
    const double* const frame = logits.data<double>() + Offset(time, example);
    const double largest = *std::max_element(frame, frame + classes());
    double sum = 0;
    for (int64_t c = 0; c < classes(); ++c) sum += std::exp(frame[c] - largest);
    const double log_sum = largest + std::log(sum);
    for (int64_t c = 0; c < classes(); ++c) row[c] = frame[c] - log_sum;
  }

  Tensor logits;
  absl::Span<const int32_t> lengths;
};

// The forward-backward algorithm (Graves et al., 2006) for one example. The states are its labels,
// with a blank before, between and after them.
class Alignments {
 public:
  Alignments(const Frames& frames, int64_t example, const std::vector<int32_t>& labels,
             bool merges_repeats)
      : frames_(frames),
        example_(example),
        blank_(frames.classes() - 1),
        merges_repeats_(merges_repeats),
        states_(2 * labels.size() + 1, blank_) {
    for (size_t i = 0; i < labels.size(); ++i) states_[2 * i + 1] = labels[i];
  }

  // Returns the loss, and sets this example's frames of `gradient`.
  absl::StatusOr<double> Differentiate(double* gradient) const {
    const int64_t length = frames_.lengths[example_];
    const auto size = static_cast<int64_t>(states_.size());
    // Row t + 1 is for frame t. Before the first, a path is as if in the first blank.
    ASSIGN_OR_RETURN(Tensor table, Tensor::Allocate(DataType::kDouble, {length + 1, size}));
    double* forward = table.mutable_data<double>();
    std::fill_n(forward, size, kLogZero);
    forward[0] = 0;
    for (int64_t t = 0; t < length; ++t, forward += size) {
      double* const log_p = gradient + frames_.Offset(t, example_);
      frames_.LogSoftmax(t, example_, log_p);
      for (int64_t s = 0; s < size; ++s) {
        double sum = MayStay(s) ? forward[s] : kLogZero;
        if (s > 0) sum = LogAdd(sum, forward[s - 1]);
        if (MaySkipTo(s)) sum = LogAdd(sum, forward[s - 2]);
        forward[size + s] = sum + log_p[states_[s]];
      }
    }
    std::vector<double> backward(size, kLogZero);
    std::fill(backward.end() - std::min<int64_t>(size, 2), backward.end(), 0);
    const double log_likelihood =
        LogAdd(forward[size - 1], size > 1 ? forward[size - 2] : kLogZero);

    std::vector<double> occupancy(size);
    for (int64_t t = length - 1; t >= 0; --t, forward -= size) {
      double* const row = gradient + frames_.Offset(t, example_);
      for (int64_t s = 0; s < size; ++s) {
        occupancy[s] =
            log_likelihood == kLogZero ? 0 : std::exp(forward[s] + backward[s] - log_likelihood);
        backward[s] += row[states_[s]];
      }
      for (int64_t s = 0; s < size; ++s) {
        if (!MayStay(s)) backward[s] = kLogZero;
        if (s + 1 < size) backward[s] = LogAdd(backward[s], backward[s + 1]);
        if (s + 2 < size && MaySkipTo(s + 2)) backward[s] = LogAdd(backward[s], backward[s + 2]);
      }
      for (int64_t c = 0; c < frames_.classes(); ++c) row[c] = std::exp(row[c]);
      for (int64_t s = 0; s < size; ++s) row[states_[s]] -= occupancy[s];
    }
    return -log_likelihood;
  }

 private:
  bool MayStay(int64_t s) const { return merges_repeats_ || states_[s] == blank_; }
  bool MaySkipTo(int64_t s) const {
    return s > 1 && states_[s] != blank_ && !(merges_repeats_ && states_[s] == states_[s - 2]);
  }

  const Frames& frames_;
  int64_t example_;
  int64_t blank_;
  bool merges_repeats_;
  std::vector<int64_t> states_;
};

class CtcLoss {
 public:
  explicit CtcLoss(const Attrs& attrs)
      : collapses_labels_(attrs.Bool("preprocess_collapse_repeated")),
        merges_repeats_(attrs.Bool("ctc_merge_repeated")),
        skips_long_labels_(attrs.Bool("ignore_longer_outputs_than_inputs")) {}

  absl::Status operator()(Context& context, const Tensor& inputs, const Tensor& indices,
                          const Tensor& values, const Tensor& lengths) const {
    const absl::StatusOr<Frames> frames = Frames::Read(context, inputs, lengths);
    if (!frames.ok()) return InvalidArgument(frames.status().message());
    if (frames->batch() == 0) return InvalidArgument("batch_size must not be 0");
    ASSIGN_OR_RETURN(const auto labels, ReadLabels(*frames, indices, values));
    ASSIGN_OR_RETURN(Tensor losses, Tensor::Zeros(DataType::kDouble, {frames->batch()}));
    ASSIGN_OR_RETURN(Tensor gradient, Tensor::Zeros(DataType::kDouble, inputs.shape()));
    Mutex mu;
    absl::Status first_error;
    const int64_t labels_each = values.dim(0) / frames->batch();
    const double nanos = static_cast<double>(inputs.dim(0)) *
                         static_cast<double>(20 * frames->classes() + 300 * labels_each);
    context.pool().ParallelFor(frames->batch(), nanos, [&](int64_t begin, int64_t end) {
      for (int64_t b = begin; b < end; ++b) {
        if (frames->lengths[b] == 0 || labels[b].size() > frames->lengths[b]) continue;
        const absl::StatusOr<double> loss = Alignments(*frames, b, labels[b], merges_repeats_)
                                                .Differentiate(gradient.mutable_data<double>());
        losses.mutable_data<double>()[b] = loss.value_or(0);
        MutexLock lock(mu);
        first_error.Update(loss.status());
      }
    });
    RETURN_IF_ERROR(first_error);
    ASSIGN_OR_RETURN(losses, CastTensor(losses, inputs.dtype(), context.pool()));
    ASSIGN_OR_RETURN(gradient, CastTensor(gradient, inputs.dtype(), context.pool()));
    context.set_output(0, std::move(losses));
    context.set_output(1, std::move(gradient));
    return absl::OkStatus();
  }

 private:
  // From a sparse matrix with a row for each example. Blanks may only end a row.
  absl::StatusOr<std::vector<std::vector<int32_t>>> ReadLabels(const Frames& frames,
                                                               const Tensor& indices,
                                                               const Tensor& values) const {
    if (values.rank() != 1 || indices.shape() != Shape{values.dim(0), 2}) {
      return InvalidArgument("want labels_indices [n, 2] and labels_values [n], got ",
                             indices.shape(), " and ", values.shape());
    }
    std::vector<std::vector<int32_t>> labels(frames.batch());
    std::vector<bool> has_labels(frames.batch());
    std::pair<int64_t, int64_t> previous = {-1, 0};
    for (int64_t i = 0; i < values.dim(0); ++i) {
      const std::pair at = {indices.data<int64_t>()[2 * i], indices.data<int64_t>()[2 * i + 1]};
      if (!InRange(at.first, frames.batch()) || at.second < 0 || at <= previous) {
        return InvalidArgument("labels_indices[", i, "] is out of bounds or out of order");
      }
      const int32_t* const label = values.data<int32_t>() + i;
      const bool follows = std::exchange(previous, at).first == at.first;
      has_labels[at.first] = true;
      if (*label >= frames.classes() - 1) continue;
      if (*label < 0) return InvalidArgument("All labels must be nonnegative, got ", *label);
      if (follows && label[-1] >= frames.classes() - 1) {
        return InvalidArgument("Saw a non-null label following a null label (index >= num_classes ",
                               "- 1) in example ", at.first);
      }
      if (!(collapses_labels_ && follows && *label == label[-1]))
        labels[at.first].push_back(*label);
    }
    for (int64_t b = 0; b < frames.batch(); ++b) {
      if (!has_labels[b]) return InvalidArgument("Labels length is zero in batch ", b);
      if (labels[b].size() > frames.lengths[b] && !skips_long_labels_) {
        return InvalidArgument("Not enough time for target transition sequence (required: ",
                               labels[b].size(), ", available: ", frames.lengths[b],
                               ") in example ", b, "; see ignore_longer_outputs_than_inputs");
      }
    }
    return labels;
  }

  bool collapses_labels_;
  bool merges_repeats_;
  bool skips_long_labels_;
};

// A sparse matrix with a row of labels for each example.
class Decoded {
 public:
  void AddRow(absl::Span<const int64_t> labels) {
    for (int64_t i = 0; i < labels.size(); ++i) indices_.insert(indices_.end(), {rows_, i});
    values_.insert(values_.end(), labels.begin(), labels.end());
    longest_ = std::max<int64_t>(longest_, labels.size());
    ++rows_;
  }

  // Its three parts are `step` outputs apart.
  absl::Status SetOutputs(Context& context, int first, int step) const {
    ASSIGN_OR_RETURN(const Tensor indices, CopyToVector<int64_t>(indices_));
    ASSIGN_OR_RETURN(Tensor values, CopyToVector<int64_t>(values_));
    context.set_output(first, indices.Reshaped({values.dim(0), 2}));
    context.set_output(first + step, std::move(values));
    context.set_output(first + 2 * step, Tensor::Vector<int64_t>({rows_, longest_}));
    return absl::OkStatus();
  }

 private:
  std::vector<int64_t> indices_;
  std::vector<int64_t> values_;
  int64_t rows_ = 0;
  int64_t longest_ = 0;
};

// Outputs: the likeliest class of each frame, as a sparse matrix, and minus the sum of its logits.
struct CtcGreedyDecoder {
  explicit CtcGreedyDecoder(const Attrs& attrs)
      : merges_repeats(attrs.Bool("merge_repeated")), blank_index(attrs.Int("blank_index")) {}

  absl::Status operator()(Context& context, const Tensor& inputs, const Tensor& lengths) const {
    ASSIGN_OR_RETURN(const Frames frames, Frames::Read(context, inputs, lengths));
    const int64_t blank = blank_index < 0 ? blank_index + frames.classes() : blank_index;
    if (!InRange(blank, frames.classes())) {
      return InvalidArgument("blank_index expected to be between ", -frames.classes(), " and ",
                             frames.classes() - 1, " but was ", blank_index);
    }
    ASSIGN_OR_RETURN(Tensor scores, Tensor::Zeros(DataType::kDouble, {frames.batch(), 1}));
    Decoded decoded;
    for (int64_t b = 0; b < frames.batch(); ++b) {
      std::vector<int64_t> labels;
      for (int64_t t = 0, previous = blank; t < frames.lengths[b]; ++t) {
        const double* const logits = frames.logits.data<double>() + frames.Offset(t, b);
        const int64_t best = std::max_element(logits, logits + frames.classes()) - logits;
        scores.mutable_data<double>()[b] -= logits[best];
        const bool repeats = std::exchange(previous, best) == best;
        if (best != blank && !(merges_repeats && repeats)) labels.push_back(best);
      }
      decoded.AddRow(labels);
    }
    ASSIGN_OR_RETURN(scores, CastTensor(scores, inputs.dtype(), context.pool()));
    context.set_output(3, std::move(scores));
    return decoded.SetOutputs(context, 0, 1);
  }

  bool merges_repeats;
  int64_t blank_index;
};

// Outputs: a sparse matrix for each of the likeliest labelings, and their log probabilities.
class CtcBeamSearchDecoder {
 public:
  explicit CtcBeamSearchDecoder(const Attrs& attrs)
      : width_(attrs.Int("beam_width")),
        top_paths_(static_cast<int>(attrs.Int("top_paths"))),
        merges_repeats_(attrs.Bool("merge_repeated")) {
    if (top_paths_ > width_) {
      attrs.Reject(InvalidArgument("requested more paths than the beam width."));
    }
  }

  absl::Status operator()(Context& context, const Tensor& inputs, const Tensor& lengths) const {
    ASSIGN_OR_RETURN(const Frames frames, Frames::Read(context, inputs, lengths));
    std::vector<std::vector<CtcBeam::Path>> found(frames.batch());
    const double nanos = 10.0 * inputs.dim(0) * frames.classes() * width_;
    context.pool().ParallelFor(frames.batch(), nanos, [&](int64_t begin, int64_t end) {
      std::vector<double> frame(frames.classes());
      for (int64_t b = begin; b < end; ++b) {
        CtcBeam beam(width_);
        for (int64_t t = 0; t < frames.lengths[b] && !context.step().cancellation.cancelled();
             ++t) {
          frames.LogSoftmax(t, b, frame.data());
          beam.Advance(frame);
        }
        found[b] = beam.Best(top_paths_);
      }
    });
    RETURN_IF_ERROR(context.step().cancellation.status());
    ASSIGN_OR_RETURN(Tensor scores,
                     context.Allocate(DataType::kDouble, {frames.batch(), top_paths_}));
    for (int place = 0; place < top_paths_; ++place) {
      Decoded decoded;
      for (int64_t b = 0; b < frames.batch(); ++b) {
        if (place >= found[b].size()) {
          return InvalidArgument("Less leaves in the beam search than requested.");
        }
        auto& [labels, log_probability] = found[b][place];
        if (merges_repeats_) labels.erase(std::unique(labels.begin(), labels.end()), labels.end());
        decoded.AddRow(labels);
        scores.mutable_data<double>()[b * top_paths_ + place] = log_probability;
      }
      RETURN_IF_ERROR(decoded.SetOutputs(context, place, top_paths_));
    }
    ASSIGN_OR_RETURN(scores, CastTensor(scores, inputs.dtype(), context.pool()));
    context.set_output(3 * top_paths_, std::move(scores));
    return absl::OkStatus();
  }

 private:
  int64_t width_;
  int top_paths_;
  bool merges_repeats_;
};

}  // namespace

void RegisterCtcOps(OpRegistry& ops) {
  ops.Add<CtcLoss>("CTCLoss")
      .Add<CtcGreedyDecoder>("CTCGreedyDecoder")
      .Add<CtcBeamSearchDecoder>("CTCBeamSearchDecoder");
}

}  // namespace tensord
