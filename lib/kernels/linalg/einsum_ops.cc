#include "tensord/lib/kernels/linalg/einsum_ops.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "tensord/lib/kernels/linalg/labeled_tensor.h"
#include "tensord/lib/kernels/math/compute_type.h"

namespace tensord {
namespace {

// One term of an equation, such as "b...ij". A letter's label is its byte. The axes of an ellipsis
// have negative labels, which count from its end, so that two ellipses line up as they broadcast.
struct Subscripts {
  static absl::StatusOr<Subscripts> Parse(std::string_view term) {
    Subscripts parsed;
    for (std::string_view rest = term; !rest.empty();) {
      if (!parsed.has_ellipsis() && absl::ConsumePrefix(&rest, "...")) {
        parsed.ellipsis_at = parsed.num_letters();
        continue;
      }
      if (rest.front() == '.' || parsed.num_letters() == Shape::kMaxRank) {
        return InvalidArgument("The subscripts '", term, "' have a stray period, or are too many");
      }
      parsed.letters.push_back(static_cast<unsigned char>(rest.front()));
      rest.remove_prefix(1);
    }
    return parsed;
  }

  int num_letters() const { return static_cast<int>(letters.size()); }
  bool has_ellipsis() const { return ellipsis_at >= 0; }

  Labels Expand(int ellipsis_rank) const {
    Labels labels = letters;
    for (int i = 1; i <= ellipsis_rank; ++i) labels.insert(labels.begin() + ellipsis_at, -i);
    return labels;
  }

  Labels letters;
  int ellipsis_at = -1;
};

// Each axis of `x` must have the size that `earlier` gives its label. Ellipses broadcast.
absl::Status CheckSizes(const LabeledTensor& earlier, const LabeledTensor& x) {
  for (int axis = 0; axis < x.tensor.rank(); ++axis) {
    const int label = x.labels[axis];
    const int64_t expected = earlier.SizeOf(label);
    const int64_t size = x.tensor.dim(axis);
    if (size == expected || !Contains(earlier.labels, label)) continue;
    if (label >= 0) {
      return InvalidArgument("Expected dimension ", expected, " at axis ", axis,
                             " of the input shaped ", x.tensor.shape(), " but got dimension ",
                             size);
    }
    if (size != 1 && expected != 1) {
      return InvalidArgument("Invalid broadcasting dimensions: ", earlier.tensor.shape(), " vs. ",
                             x.tensor.shape());
    }
  }
  return absl::OkStatus();
}

class Einsum {
 public:
  explicit Einsum(const Attrs& attrs) { attrs.Reject(Parse(attrs.String("equation"))); }

  absl::StatusOr<Tensor> operator()(Context& context) const {
    if (context.num_inputs() != inputs_.size()) {
      return InvalidArgument("Expected ", inputs_.size(),
                             " inputs but got: ", context.num_inputs());
    }
    absl::InlinedVector<LabeledTensor, 2> operands;
    int ellipsis_rank = 0;
    for (int i = 0; i < context.num_inputs(); ++i) {
      ASSIGN_OR_RETURN(operands.emplace_back(), Label(context, i));
      for (const LabeledTensor& earlier : operands) {
        RETURN_IF_ERROR(CheckSizes(earlier, operands.back()));
      }
      ellipsis_rank = std::max(ellipsis_rank, context.input(i).rank() - inputs_[i].num_letters());
    }
    if (ellipsis_rank > 0 && !output_.has_ellipsis()) {
      return InvalidArgument("The inputs have ", ellipsis_rank,
                             " broadcasting dimension(s), but the output has no ellipsis");
    }
    const Labels output = output_.Expand(ellipsis_rank);
    ASSIGN_OR_RETURN(const LabeledTensor sum,
                     operands.size() == 1 ? Simplify(context, operands[0], output)
                                          : Multiply(context, operands[0], operands[1], output));
    return Arrange(context, sum, output);
  }

 private:
  absl::Status Parse(std::string_view equation) {
    const std::vector<std::string_view> sides = absl::StrSplit(equation, "->");
    if (sides.size() != 2) {
      return InvalidArgument("Expecting exactly one '->' in einsum equation: ", equation);
    }
    for (const std::string_view term : absl::StrSplit(sides[0], ',')) {
      if (inputs_.size() == 2) {
        return InvalidArgument("Expecting 1 or 2 input subscripts in equation '", equation, "'");
      }
      ASSIGN_OR_RETURN(inputs_.emplace_back(), Subscripts::Parse(term));
    }
    ASSIGN_OR_RETURN(output_, Subscripts::Parse(sides[1]));
    for (const int letter : output_.letters) {
      if (!Contains(inputs_.front().letters, letter) && !Contains(inputs_.back().letters, letter)) {
        return InvalidArgument("The output of '", equation, "' has a label that no input has");
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<LabeledTensor> Label(const Context& context, int index) const {
    const Subscripts& subscripts = inputs_[index];
    const int rank = context.input(index).rank();
    const int unnamed = rank - subscripts.num_letters();
    if (unnamed < 0 || (unnamed > 0 && !subscripts.has_ellipsis())) {
      return InvalidArgument("Expected input ", index, " to have rank ",
                             subscripts.has_ellipsis() ? "at least " : "", subscripts.num_letters(),
                             " but got: ", rank);
    }
    return LabeledTensor{context.input(index), subscripts.Expand(unnamed)};
  }

  static absl::StatusOr<LabeledTensor> Multiply(Context& context, const LabeledTensor& a,
                                                const LabeledTensor& b, const Labels& output) {
    const auto needed_with = [&](const LabeledTensor& other) {
      Labels needed = output;
      needed.insert(needed.end(), other.labels.begin(), other.labels.end());
      return needed;
    };
    ASSIGN_OR_RETURN(const LabeledTensor x, Simplify(context, a, needed_with(b)));
    ASSIGN_OR_RETURN(const LabeledTensor y, Simplify(context, b, needed_with(a)));
    return Contract(context, x, y, output);
  }

  std::vector<Subscripts> inputs_;
  Subscripts output_;
};

}  // namespace

void RegisterEinsumOps(OpRegistry& ops) {
  for (const char* op : {"Einsum", "_MklEinsum"}) ops.Add<Einsum>(op, kNumberTypes);
}

}  // namespace tensord
