#include "tensord/lib/kernels/nn/approx_top_k_ops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "absl/numeric/bits.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/compute_type.h"

namespace tensord {
namespace {

class ApproxTopK {
 public:
  explicit ApproxTopK(const Attrs& attrs)
      : k_(attrs.Int("k")),
        axis_(attrs.Int("reduction_dimension")),
        whole_length_(attrs.Int("reduction_input_size_override")),
        recall_(attrs.Float("recall_target")),
        is_max_(attrs.Bool("is_max_k")),
        aggregates_(attrs.Bool("aggregate_to_topk")) {
    if (!(recall_ > 0 && recall_ <= 1)) {
      attrs.Reject(InvalidArgument("recall_target must be in (0, 1], got ", recall_));
    }
  }

  absl::Status operator()(Context& context, const Tensor& x) const {
    ASSIGN_OR_RETURN(const int axis, ResolveAxis(axis_, x.rank()));
    const int64_t length = x.dim(axis);
    if (length < k_ || length > std::numeric_limits<int32_t>::max()) {
      return InvalidArgument("input must have at least k columns, and fewer than 2^31. Had ",
                             length, ", needed ", k_);
    }
    Shape shape = x.shape();
    const int64_t count = shape[axis] = aggregates_ ? k_ : CountCandidates(length, x.rank());
    ASSIGN_OR_RETURN(Tensor values, context.Allocate(DataType::kFloat, shape));
    ASSIGN_OR_RETURN(Tensor indices, context.Allocate(DataType::kInt32, shape));
    const int64_t stride = shape.Product(axis + 1, x.rank());
    const float worst = is_max_ ? -INFINITY : INFINITY;
    const auto rank_lines = [&](int64_t line, int64_t end) {
      std::vector<std::pair<float, int32_t>> order(length);  // The best is least. NaN is worst.
      for (; line < end; ++line) {
        const float* const in = x.data<float>() + line / stride * length * stride + line % stride;
        for (int32_t i = 0; i < length; ++i) {
          const float value = in[i * stride];
          order[i] = {std::isnan(value) ? INFINITY : (is_max_ ? -value : value), i};
        }
        std::partial_sort(order.begin(), order.begin() + std::min(count, length), order.end());
        for (int64_t i = 0; i < count; ++i) {
          const int64_t at = (line / stride * count + i) * stride + line % stride;
          const int32_t index = i < length ? order[i].second : -1;  // Whole tiles may be longer.
          values.mutable_data<float>()[at] = index < 0 ? worst : in[index * stride];
          indices.mutable_data<int32_t>()[at] = index;
        }
      }
    };
    if (values.num_elements() > 0) {
      context.pool().ParallelFor(values.num_elements() / count, 3.0 * length, rank_lines);
    }
    context.set_output(0, std::move(values));
    context.set_output(1, std::move(indices));
    return absl::OkStatus();
  }

 private:
  // What the client's shape inference expects without aggregation: the number of bins that gives
  // the recall (Chern et al., 2022), in whole tiles of a TPU.
  int64_t CountCandidates(int64_t length, int rank) const {
    const int64_t tile = rank == 1 ? 1024 : 128;
    if (length <= tile) return length;
    if (k_ == 1) return tile;
    if (recall_ == 1) return length;
    const auto bins = static_cast<int64_t>(
        std::clamp<double>(static_cast<double>(1 - k_) / std::log(recall_), tile, length));
    const uint64_t per_bin = absl::bit_floor<uint64_t>(std::max(whole_length_, length) / bins);
    if (per_bin == 1) return length;
    const auto fold =
        static_cast<int64_t>(std::min(per_bin, absl::bit_ceil<uint64_t>(length / tile)));
    return (length + fold * tile - 1) / (fold * tile) * tile;
  }

  int64_t k_;
  int64_t axis_;
  int64_t whole_length_;
  float recall_;
  bool is_max_;
  bool aggregates_;
};

}  // namespace

void RegisterApproxTopKOps(OpRegistry& ops) { ops.Add<Widened<ApproxTopK>>("ApproxTopK"); }

}  // namespace tensord
