#include "tensord/lib/kernels/math/segment_ops.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "tensord/lib/kernels/array/index_range.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/broadcast.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/lib/kernels/math/compute_type.h"
#include "tensord/lib/kernels/math/reducer.h"
#include "tensord/lib/kernels/math/row_caster.h"
#include "tensord/lib/kernels/math/row_sums.h"
#include "tensord/lib/kernels/math/segments.h"

namespace tensord {
namespace {

// What the name of a node's op says that it does with each segment.
struct SegmentRule {
  explicit SegmentRule(const Attrs& attrs)
      : reduction(ReductionOf(attrs.op())),
        divisor(DivisorOf(attrs.op())),
        reducer(reduction, ElementType(attrs)) {}

  static Reduction ReductionOf(std::string_view op) {
    if (absl::StrContains(op, "Prod")) return Reduction::kProduct;
    if (absl::StrContains(op, "Max")) return Reduction::kMax;
    return absl::StrContains(op, "Min") ? Reduction::kMin : Reduction::kSum;
  }

  static Divisor DivisorOf(std::string_view op) {
    if (absl::StrContains(op, "Mean")) return Divisor::kCount;
    return absl::StrContains(op, "SqrtN") ? Divisor::kSqrtOfCount : Divisor::kOne;
  }

  bool SumsFloats(const Tensor& data) const {
    return reduction == Reduction::kSum && data.dtype() == DataType::kFloat;
  }

  Reduction reduction;
  Divisor divisor;
  Reducer reducer;
};

// The shape of `data` with its first `replaced` axes turned into one.
Shape WithRows(const Tensor& data, int64_t rows, int replaced = 1) {
  Shape shape = data.shape().Sub(replaced, data.rank());
  shape.Insert(0, rows);
  return shape;
}

// A tensor whose rows start as `initial`, or else as zeros, and which `reduce(first_id, rows)` then
// changes in the compute type. If that is wider than `dtype`, it does a range of rows at a time.
absl::StatusOr<Tensor> MakeSegments(DataType dtype, const Shape& shape, const Tensor& initial,
                                    ThreadPool& pool,
                                    absl::FunctionRef<void(int64_t, Tensor&)> reduce) {
  // Each range may cost a pass over all the ids.
  constexpr int64_t kMaxRanges = 32;
  constexpr int64_t kMinRangeElements = int64_t{1} << 20;
  const DataType wide = ComputeType(dtype);
  const auto make_range = [&](int64_t first_id, const Shape& part) {
    absl::StatusOr<Tensor> rows =
        initial.has_value() ? BroadcastTensor(initial, part, pool) : Tensor::Zeros(wide, part);
    if (rows.ok()) reduce(first_id, *rows);
    return rows;
  };
  if (wide == dtype) return make_range(0, shape);
  ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(dtype, shape));
  if (result.num_elements() == 0) return result;
  const int64_t width = result.num_elements() / shape[0];
  const int64_t range = std::max(shape[0] / kMaxRanges + 1, kMinRangeElements / width);
  const RowCaster narrow(wide, dtype);
  Shape part = shape;
  for (int64_t first_id = 0; first_id < shape[0]; first_id += range) {
    part[0] = std::min(range, shape[0] - first_id);
    ASSIGN_OR_RETURN(const Tensor rows, make_range(first_id, part));
    narrow(rows.data(), rows.num_elements(),
           result.mutable_data() + first_id * width * DataTypeSize(dtype));
  }
  return result;
}

absl::StatusOr<Tensor> SumFloats(Context& context, const Tensor& data, const RowTerms& terms,
                                 Shape shape) {
  ASSIGN_OR_RETURN(Tensor sums, context.Allocate(DataType::kFloat, std::move(shape)));
  RETURN_IF_ERROR(SumRows({data.data<float>()}, terms, sums, context.pool()));
  return sums;
}

// Whether the ids are as Unique gives them: each new one is the next of `count` numbers.
bool AreInOrderOfAppearance(const Tensor& ids, int64_t count) {
  if (ids.dtype() != DataType::kInt32) return false;
  int64_t next = 0;
  for (const int32_t id : ids.span<int32_t>()) {
    if (!InRange(id, next + 1)) return false;
    next += id == next ? 1 : 0;
  }
  return next == count;
}

absl::StatusOr<int64_t> ReadCount(const Tensor& tensor, const char* what) {
  ASSIGN_OR_RETURN(const int64_t count, ReadScalar(tensor, what));
  if (count < 0) return InvalidArgument(what, " must not be negative, got ", count);
  return count;
}

// The error names a value both ways, as stock's forward and gradient ops do.
absl::Status CheckAllInRange(const Tensor& tensor, int64_t limit, const char* name,
                             const char* item) {
  if (AllInRange(tensor, limit)) return absl::OkStatus();
  const Integers values(tensor);
  for (int64_t i = 0; i < values.size(); ++i) {
    if (InRange(values[i], limit)) continue;
    return InvalidArgument(item, " ", values[i], " out of range [0, ", limit, "): ", name, "[", i,
                           "] == ", values[i], " out of range [0, ", limit, ")");
  }
  return absl::OkStatus();
}

absl::Status CheckSparseShapes(const Tensor& data, const Tensor& indices,
                               const Tensor& segment_ids) {
  if (data.rank() > 0 && indices.rank() == 1 && segment_ids.shape() == indices.shape())
    return absl::OkStatus();
  return InvalidArgument(
      "Want data with rows, and indices and segment_ids of one length, got the shapes ",
      data.shape(), ", ", indices.shape(), " and ", segment_ids.shape());
}

// A segment without members is 1 in a product, and 0 otherwise.
struct SortedSegments : SegmentRule {
  using SegmentRule::SegmentRule;

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& data,
                                    const Tensor& segment_ids) const {
    if (data.rank() == 0 || segment_ids.rank() != 1 || segment_ids.dim(0) != data.dim(0)) {
      return InvalidArgument(
          "segment_ids should be the same size as dimension 0 of input, and a vector, got ",
          segment_ids.shape(), " for ", data.shape());
    }
    const Integers ids(segment_ids);
    ASSIGN_OR_RETURN(const int64_t segments, CountSegments(ids));
    const Tensor initial = reduction == Reduction::kProduct ? reducer.Identity() : Tensor();
    ThreadPool& pool = context.pool();
    return MakeSegments(
        data.dtype(), WithRows(data, segments), initial, pool, [&](int64_t first_id, Tensor& rows) {
          ReduceSortedSegments({data, ids, std::nullopt, first_id}, reducer, divisor, rows, pool);
        });
  }
};

struct UnsortedSegments : SegmentRule {
  using SegmentRule::SegmentRule;

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& data, const Tensor& segment_ids,
                                    const Tensor& num_segments) const {
    ASSIGN_OR_RETURN(const int64_t segments, ReadCount(num_segments, "num_segments"));
    const int id_rank = segment_ids.rank();
    if (id_rank > data.rank() || data.shape().Sub(0, id_rank) != segment_ids.shape()) {
      return InvalidArgument("data.shape = ", data.shape(),
                             " does not start with segment_ids.shape = ", segment_ids.shape());
    }
    const Integers ids(segment_ids);
    const bool is_valid = data.num_elements() == 0 || AllInRange(segment_ids, segments);
    for (int64_t i = 0; i < ids.size() && !is_valid; ++i) {
      if (ids[i] < segments) continue;
      return InvalidArgument("segment_ids", PositionText(segment_ids.shape(), i), " = ", ids[i],
                             " is out of range [0, ", segments, ")");
    }
    if (SumsFloats(data)) return Sum(context, WithRows(data, segments, id_rank));
    const Tensor initial = reduction == Reduction::kSum ? Tensor() : reducer.FiniteIdentity();
    ThreadPool& pool = context.pool();
    return MakeSegments(data.dtype(), WithRows(data, segments, id_rank), initial, pool,
                        [&](int64_t first_id, Tensor& rows) {
                          CombineIntoSegments({data, ids, std::nullopt, first_id}, reducer, rows,
                                              pool);
                        });
  }

  // An optimizer adds up the rows of a gradient that have the same index, and often few have.
  static absl::StatusOr<Tensor> Sum(Context& context, Shape shape) {
    // In place, one thread does it all.
    constexpr size_t kMaxBytesInPlace = size_t{4} << 20;
    const Tensor& data = context.input(0);
    const Tensor& ids = context.input(1);
    const int64_t count = ids.num_elements();
    const bool are_most_distinct = ids.rank() == 1 && count > 0 && shape[0] <= count &&
                                   count - shape[0] <= count / 8 &&
                                   AreInOrderOfAppearance(ids, shape[0]);
    if (are_most_distinct && shape[0] == count) return data;
    if (!are_most_distinct || !data.IsSoleOwner() || data.num_bytes() > kMaxBytesInPlace) {
      return SumFloats(context, data, {ids}, std::move(shape));
    }
    Tensor rows = data;
    SumRowsInPlace(ids.span<int32_t>(), rows);
    return rows.Rows(0, shape[0]);
  }
};

// With or without a fourth input that gives the number of segments.
struct SparseSegments : SegmentRule {
  using SegmentRule::SegmentRule;

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& data, const Tensor& indices,
                                    const Tensor& segment_ids) const {
    RETURN_IF_ERROR(CheckSparseShapes(data, indices, segment_ids));
    const Integers ids(segment_ids);
    ASSIGN_OR_RETURN(int64_t segments, CountSegments(ids));
    if (context.num_inputs() > 3) {
      ASSIGN_OR_RETURN(const int64_t given, ReadScalar(context.input(3), "num_segments"));
      if (given < 0) return InvalidArgument("Cannot specify a negative value for num_segments");
      if (given < segments)
        return InvalidArgument("segment ids must be < num_segments = ", given, ", got ",
                               segments - 1);
      segments = given;
    }
    RETURN_IF_ERROR(CheckAllInRange(indices, data.dim(0), "indices", "Index"));
    if (SumsFloats(data)) {
      const RowTerms terms = {segment_ids, &indices, /*factors=*/nullptr, /*is_sorted=*/true};
      ASSIGN_OR_RETURN(Tensor sums, SumFloats(context, data, terms, WithRows(data, segments)));
      if (divisor != Divisor::kOne && sums.num_elements() > 0) Divide(ids, sums);
      return sums;
    }
    ThreadPool& pool = context.pool();
    return MakeSegments(data.dtype(), WithRows(data, segments), Tensor(), pool,
                        [&](int64_t first_id, Tensor& rows) {
                          ReduceSortedSegments({data, ids, Integers(indices), first_id}, reducer,
                                               divisor, rows, pool);
                        });
  }

  void Divide(Integers ids, Tensor& sums) const {
    for (int64_t begin = 0, end = 0; begin < ids.size(); begin = end) {
      while (end < ids.size() && ids[end] == ids[begin]) ++end;
      DivideRow(divisor, end - begin, sums, ids[begin]);
    }
  }
};

// Hands the gradient of each segment back to its members. The second version of the op has a row
// only for each distinct index, and lists those in a second output.
struct SparseSegmentsGrad : SegmentRule {
  using SegmentRule::SegmentRule;

  absl::Status operator()(Context& context, const Tensor& gradient, const Tensor& indices,
                          const Tensor& segment_ids, const Tensor& output_rows) const {
    RETURN_IF_ERROR(CheckSparseShapes(gradient, indices, segment_ids));
    ASSIGN_OR_RETURN(int64_t rows, ReadCount(output_rows, "output_dim0"));
    RETURN_IF_ERROR(
        WithPrefix("Invalid number of segments. ",
                   CheckAllInRange(segment_ids, gradient.dim(0), "segment_ids", "Segment id")));
    RETURN_IF_ERROR(CheckAllInRange(indices, rows, "indices", "Index"));
    Tensor targets = indices;
    if (context.num_outputs() > 1) {
      ASSIGN_OR_RETURN(Tensor distinct, Renumber(targets));
      rows = distinct.num_elements();
      context.set_output(1, std::move(distinct));
    }
    const Integers ids(segment_ids);
    ThreadPool& pool = context.pool();
    ASSIGN_OR_RETURN(const Tensor shares, Divided(gradient, ids, pool));
    const auto add_shares = [&](int64_t first_id, Tensor& sums) {
      CombineIntoSegments({shares, Integers(targets), ids, first_id}, reducer, sums, pool);
    };
    const Shape shape = WithRows(gradient, rows);
    ASSIGN_OR_RETURN(Tensor result,
                     SumsFloats(gradient)
                         ? SumFloats(context, shares, {targets, &segment_ids}, shape)
                         : MakeSegments(gradient.dtype(), shape, Tensor(), pool, add_shares));
    context.set_output(0, std::move(result));
    return absl::OkStatus();
  }

  absl::StatusOr<Tensor> Divided(const Tensor& gradient, const Integers& ids,
                                 ThreadPool& pool) const {
    if (divisor == Divisor::kOne || gradient.num_elements() == 0) return gradient;
    ASSIGN_OR_RETURN(Tensor counts, Tensor::Zeros(DataType::kInt64, Shape{gradient.dim(0)}));
    for (int64_t i = 0; i < ids.size(); ++i) ++counts.mutable_data<int64_t>()[ids[i]];
    ASSIGN_OR_RETURN(Tensor shares, gradient.dtype() == reducer.compute_type()
                                        ? gradient.Clone()
                                        : CastTensor(gradient, reducer.compute_type(), pool));
    for (int64_t id = 0; id < shares.dim(0); ++id) {
      if (const int64_t count = counts.data<int64_t>()[id]; count > 0)
        DivideRow(divisor, count, shares, id);
    }
    return shares;
  }

  // Returns the distinct indices in order, and replaces each index by its place among them.
  static absl::StatusOr<Tensor> Renumber(Tensor& indices) {
    const Integers values(indices);
    std::vector<std::pair<int64_t, int64_t>> sorted(values.size());
    for (int64_t i = 0; i < values.size(); ++i) sorted[i] = {values[i], i};
    std::sort(sorted.begin(), sorted.end(), [](auto a, auto b) { return a.first < b.first; });
    std::vector<int64_t> places(values.size());
    std::vector<int64_t> distinct;
    for (const auto& [value, i] : sorted) {
      if (distinct.empty() || distinct.back() != value) distinct.push_back(value);
      places[i] = static_cast<int64_t>(distinct.size()) - 1;
    }
    ASSIGN_OR_RETURN(indices, MakeIntegers(indices.dtype(), indices.shape(), places));
    return MakeIntegers(indices.dtype(), Shape{static_cast<int64_t>(distinct.size())}, distinct);
  }
};

}  // namespace

void RegisterSegmentOps(OpRegistry& ops) {
  for (const char* op : {"SegmentSum", "SegmentMean", "SegmentProd"})
    ops.Add<SortedSegments>(op, kNumberTypes);
  for (const char* op : {"SegmentMax", "SegmentMin"}) ops.Add<SortedSegments>(op, kRealTypes);
  for (const char* op : {"UnsortedSegmentSum", "UnsortedSegmentProd"})
    ops.Add<UnsortedSegments>(op, kNumberTypes);
  for (const char* op : {"UnsortedSegmentMax", "UnsortedSegmentMin"})
    ops.Add<UnsortedSegments>(op, kRealTypes);
  for (const char* op : {"SparseSegmentSum", "SparseSegmentSumWithNumSegments", "SparseSegmentMean",
                         "SparseSegmentMeanWithNumSegments", "SparseSegmentSqrtN",
                         "SparseSegmentSqrtNWithNumSegments"}) {
    ops.Add<SparseSegments>(op, kRealTypes);
  }
  for (const char* op :
       {"SparseSegmentSumGrad", "SparseSegmentSumGradV2", "SparseSegmentMeanGrad",
        "SparseSegmentMeanGradV2", "SparseSegmentSqrtNGrad", "SparseSegmentSqrtNGradV2"}) {
    ops.Add<SparseSegmentsGrad>(op, kFloatTypes);
  }
}

}  // namespace tensord
