#include "tensord/lib/kernels/embedding/pooling_plan_ops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "tensord/lib/kernels/array/index_range.h"
#include "tensord/lib/kernels/math/segments.h"

namespace tensord {
namespace {

// Where the row of a distinct id is: in which part, and where among the rows of that part's shards.
struct Home {
  int32_t part;
  int32_t pick;
};

// What one device is asked for. It sums its rows in groups, one for each segment that has any. If
// that would spare no bytes, each row is a group of its own.
struct Part {
  int32_t num_rows = 0;
  int32_t num_entries = 0;
  int32_t num_groups = 0;
  bool is_pooled = false;
  int32_t first_group = 0;  // Among those of all the parts.

  // While the entries are walked.
  int32_t last_run = -1;
  int32_t group = -1;
  int32_t* picks = nullptr;
  int32_t* groups = nullptr;
  float* weights = nullptr;
};

// The terms that make the segments out of the groups.
struct FinalTerms {
  void Append(int32_t source, int64_t target, float factor) {
    *sources++ = source;
    *targets++ = target;
    *factors++ = factor;
  }

  int32_t* sources;
  int64_t* targets;
  float* factors;
};

// The members of a lookup's segments, which have been checked.
struct Entries {
  float weight(int32_t i) const { return weights == nullptr ? 1 : weights[i * weight_step]; }

  const int32_t* positions;
  Integers segment_ids;
  std::vector<int32_t> run_ends = {};  // Of each segment that has members.
  const float* weights = nullptr;
  int64_t weight_step = 1;
};

template <typename T>
absl::StatusOr<T*> NewOutput(Context& context, int index, Shape shape) {
  ASSIGN_OR_RETURN(Tensor output, context.Allocate(DataTypeOf<T>(), std::move(shape)));
  T* const elements = output.mutable_data<T>();
  context.set_output(index, std::move(output));
  return elements;
}

// Entry i of a lookup adds the row of the distinct id `positions[i]` to the segment
// `segment_ids[i]`. `shards` has the shard of each distinct id; with one shard only its length
// counts. The first three outputs are the terms of each part's groups, and the next three those of
// the segments. `sizes` has the number of groups in each part.
class PlanPooling {
 public:
  static constexpr std::string_view kSignature =
      "_PlanPooling(positions: int32; segment_ids: Tsegments; shards: Tshards; "
      "weights: num_weights * float) -> (picks: N * int32; groups: N * int32; "
      "group_weights: N * float; sources: int32; targets: int64; factors: float; "
      "num_segments: int64; sizes: int32; num_groups: int32) "
      "{N: int >= 1; Tsegments: type in [DT_INT32, DT_INT64]; "
      "Tshards: type in [DT_INT32, DT_INT64]; num_weights: int >= 0; part_of_shard: list(int) = "
      "[0]; "
      "combiner: string in ['sum', 'mean', 'sqrtn']; row_bytes: int >= 0}";

  explicit PlanPooling(const Attrs& attrs)
      : num_parts_(static_cast<int>(attrs.Int("N"))),
        part_of_shard_(attrs.Ints("part_of_shard")),
        row_bytes_(static_cast<double>(attrs.Int("row_bytes"))) {
    const std::string combiner = attrs.String("combiner");
    if (combiner == "mean") divisor_ = Divisor::kCount;
    if (combiner == "sqrtn") divisor_ = Divisor::kSqrtOfCount;
    const auto is_part = [&](int64_t part) { return InRange(part, num_parts_); };
    if (part_of_shard_.empty() ||
        !std::all_of(part_of_shard_.begin(), part_of_shard_.end(), is_part)) {
      attrs.Reject(InvalidArgument("part_of_shard must give each shard one of the parts"));
    }
  }

  absl::Status operator()(Context& context, const Tensor& /*positions*/, const Tensor& segment_ids,
                          const Tensor& shards) const {
    ASSIGN_OR_RETURN(const Entries entries, ReadEntries(context));
    ASSIGN_OR_RETURN(const int64_t num_segments, CountSegments(Integers(segment_ids)));
    std::vector<Part> parts(num_parts_);
    ASSIGN_OR_RETURN(const Tensor homes, FindHomes(shards, parts));
    CountEntries(entries, homes.data<Home>(), parts.data());

    const int rest = 3 * num_parts_;
    ASSIGN_OR_RETURN(int32_t* const sizes, NewOutput<int32_t>(context, rest + 4, {num_parts_}));
    int32_t num_groups = 0;
    int64_t num_terms = 0;
    for (int i = 0; i < num_parts_; ++i) {
      Part& part = parts[i];
      part.is_pooled = IsWorthPooling(part, entries);
      part.first_group = num_groups;
      sizes[i] = part.is_pooled ? part.num_groups : part.num_rows;
      num_groups += sizes[i];
      num_terms += part.is_pooled ? part.num_groups : part.num_entries;
      RETURN_IF_ERROR(MakeOutputs(context, i, part));
    }
    FinalTerms terms = {};
    ASSIGN_OR_RETURN(terms.sources, NewOutput<int32_t>(context, rest, {num_terms}));
    ASSIGN_OR_RETURN(terms.targets, NewOutput<int64_t>(context, rest + 1, {num_terms}));
    ASSIGN_OR_RETURN(terms.factors, NewOutput<float>(context, rest + 2, {num_terms}));
    DealEntries(entries, homes.data<Home>(), parts.data(), terms);
    context.set_output(rest + 3, Tensor::Scalar(num_segments));
    context.set_output(rest + 5, Tensor::Scalar(num_groups));
    return absl::OkStatus();
  }

 private:
  static absl::StatusOr<Entries> ReadEntries(const Context& context) {
    const Tensor& positions = context.input(0);
    const Tensor& segment_ids = context.input(1);
    const Tensor& shards = context.input(2);
    if (positions.rank() != 1 || segment_ids.shape() != positions.shape() || shards.rank() != 1) {
      return InvalidArgument("Want indices and segment_ids of one length, got the shapes ",
                             positions.shape(), " and ", segment_ids.shape());
    }
    if (positions.dim(0) + shards.dim(0) > std::numeric_limits<int32_t>::max()) {
      return InvalidArgument("Cannot pool as many as ", positions.dim(0), " ids");
    }
    RETURN_IF_ERROR(CheckIndices(positions, shards.dim(0)));
    Entries entries = {positions.data<int32_t>(), Integers(segment_ids)};
    RETURN_IF_ERROR(VisitType(kIndexTypes, segment_ids.dtype(), [&](auto tag) {
      const auto ids = segment_ids.span<TypeOf<decltype(tag)>>();
      for (size_t end = 1; end <= ids.size(); ++end) {
        if (end < ids.size() && ids[end] == ids[end - 1]) continue;
        entries.run_ends.push_back(static_cast<int32_t>(end));
      }
    }));
    if (context.num_inputs() == 3) return entries;
    const Tensor& weights = context.input(3);
    if (weights.rank() == 0 || weights.num_elements() != weights.dim(0) ||
        (weights.dim(0) != positions.dim(0) && weights.dim(0) != 1)) {
      return InvalidArgument("Incompatible shapes: ", positions.dim(0), " rows vs. the weights ",
                             weights.shape());
    }
    entries.weights = weights.data<float>();
    entries.weight_step = weights.dim(0) == 1 ? 0 : 1;
    return entries;
  }

  // Also counts the rows of each part.
  absl::StatusOr<Tensor> FindHomes(const Tensor& shards, std::vector<Part>& parts) const {
    const auto count = static_cast<int32_t>(shards.dim(0));
    ASSIGN_OR_RETURN(Tensor list, Tensor::Allocate(DataType::kInt32, {count, 2}));
    auto* const homes = list.mutable_data<Home>();
    if (part_of_shard_.size() == 1) {
      const auto part = static_cast<int32_t>(part_of_shard_[0]);
      for (int32_t i = 0; i < count; ++i) homes[i] = {part, i};
      parts[part].num_rows = count;
      return list;
    }
    const auto num_shards = static_cast<int64_t>(part_of_shard_.size());
    if (shards.dtype() != DataType::kInt32) return InvalidArgument("The shards must be int32");
    const auto* const shard_of = shards.data<int32_t>();
    std::vector<Home> next(num_shards);
    for (int32_t i = 0; i < count; ++i) {
      // As from DynamicPartition, which may be the first or the second to see it.
      if (!InRange(shard_of[i], num_shards)) {
        return InvalidArgument("partitions[", i, "] = ", shard_of[i], " is not in [0, ", num_shards,
                               ")");
      }
      homes[i].pick = next[shard_of[i]].pick++;
    }
    for (int64_t shard = 0; shard < num_shards; ++shard) {
      Part& part = parts[part_of_shard_[shard]];
      const int32_t size = next[shard].pick;
      next[shard] = {static_cast<int32_t>(part_of_shard_[shard]), part.num_rows};
      part.num_rows += size;
    }
    for (int32_t i = 0; i < count; ++i) {
      homes[i] = {next[shard_of[i]].part, next[shard_of[i]].pick + homes[i].pick};
    }
    return list;
  }

  void CountEntries(const Entries& entries, const Home* homes, Part* parts) const {
    const auto num_runs = static_cast<int32_t>(entries.run_ends.size());
    if (num_parts_ == 1) {
      parts->num_entries = static_cast<int32_t>(entries.segment_ids.size());
      parts->num_groups = num_runs;
      return;
    }
    for (int32_t run = 0, i = 0; run < num_runs; ++run) {
      for (const int32_t end = entries.run_ends[run]; i < end; ++i) {
        Part& part = parts[homes[entries.positions[i]].part];
        ++part.num_entries;
        part.num_groups += std::exchange(part.last_run, run) != run ? 1 : 0;
      }
    }
  }

  // A row or a group crosses twice in a training step, and a term once.
  bool IsWorthPooling(const Part& part, const Entries& entries) const {
    const double term_bytes = entries.weights != nullptr ? 12 : 8;
    return 2 * row_bytes_ * part.num_groups + term_bytes * part.num_entries <
           (2 * row_bytes_ + term_bytes) * part.num_rows;
  }

  absl::Status MakeOutputs(Context& context, int index, Part& part) const {
    const int64_t count = part.is_pooled ? part.num_entries : part.num_rows;
    const bool is_weighted = context.num_inputs() > 3;
    Shape weights_shape = is_weighted ? context.input(3).shape() : Shape{0};
    if (is_weighted) weights_shape[0] = count;
    part.last_run = -1;
    ASSIGN_OR_RETURN(part.picks, NewOutput<int32_t>(context, index, {count}));
    ASSIGN_OR_RETURN(part.groups, NewOutput<int32_t>(context, num_parts_ + index, {count}));
    ASSIGN_OR_RETURN(part.weights,
                     NewOutput<float>(context, 2 * num_parts_ + index, std::move(weights_shape)));
    if (part.is_pooled) return absl::OkStatus();
    std::iota(part.picks, part.picks + count, 0);
    std::iota(part.groups, part.groups + count, 0);
    if (is_weighted) std::fill_n(part.weights, count, 1.0F);
    return absl::OkStatus();
  }

  float ScaleOf(int32_t num_members) const {
    if (divisor_ == Divisor::kOne) return 1;
    const auto members = static_cast<float>(num_members);
    return 1 / (divisor_ == Divisor::kCount ? members : std::sqrt(members));
  }

  // With one part, the entries of a run keep their places.
  static void FillGroup(const Entries& entries, const Home* homes, const Part& part, int32_t run,
                        int32_t begin) {
    const int32_t end = entries.run_ends[run];
    for (int32_t i = begin; i < end; ++i) part.picks[i] = homes[entries.positions[i]].pick;
    std::fill(part.groups + begin, part.groups + end, run);
    if (entries.weights == nullptr) return;
    for (int32_t i = begin; i < end; ++i) part.weights[i] = entries.weight(i);
  }

  void DealEntries(const Entries& entries, const Home* homes, Part* parts, FinalTerms terms) const {
    const auto num_runs = static_cast<int32_t>(entries.run_ends.size());
    for (int32_t run = 0, i = 0; run < num_runs; ++run) {
      const int32_t end = entries.run_ends[run];
      const int64_t segment = entries.segment_ids[i];
      const float scale = ScaleOf(end - i);
      if (num_parts_ == 1 && parts->is_pooled) {
        terms.Append(run, segment, scale);
        FillGroup(entries, homes, *parts, run, std::exchange(i, end));
        continue;
      }
      for (; i < end; ++i) {
        const Home home = homes[entries.positions[i]];
        Part& part = parts[home.part];
        if (!part.is_pooled) {
          terms.Append(part.first_group + home.pick, segment, scale * entries.weight(i));
          continue;
        }
        if (part.last_run != run) {
          part.last_run = run;
          terms.Append(part.first_group + ++part.group, segment, scale);
        }
        *part.picks++ = home.pick;
        *part.groups++ = part.group;
        if (entries.weights != nullptr) *part.weights++ = entries.weight(i);
      }
    }
  }

  int num_parts_;
  std::vector<int64_t> part_of_shard_;
  double row_bytes_;
  Divisor divisor_ = Divisor::kOne;
};

}  // namespace

void RegisterPoolingPlanOps(OpRegistry& ops) {
  CHECK_OK(ops.Declare(PlanPooling::kSignature));
  ops.Add<PlanPooling>("_PlanPooling");
}

}  // namespace tensord
