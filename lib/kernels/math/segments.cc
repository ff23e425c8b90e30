#include "tensord/lib/kernels/math/segments.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>

#include "tensord/lib/framework/prefetch.h"
#include "tensord/lib/kernels/array/index_range.h"
#include "tensord/lib/kernels/math/row_caster.h"

namespace tensord {
namespace {

constexpr double kNanosPerRow = 4;

// The rows of a result that is not empty, and the rows of the data that go into them.
class RowAccess {
 public:
  RowAccess(const SegmentedRows& rows, Tensor& result)
      : rows_(rows),
        result_(result.mutable_data()),
        width_(result.num_elements() / result.dim(0)),
        row_bytes_(width_ * DataTypeSize(rows.data.dtype())),
        segment_bytes_(width_ * DataTypeSize(result.dtype())) {}

  int64_t width() const { return width_; }
  const char* Member(int64_t i) const {
    return rows_.data.data() + (rows_.picks.has_value() ? (*rows_.picks)[i] : i) * row_bytes_;
  }
  [[gnu::always_inline]] void PrefetchAfter(int64_t i) const {
    if (!rows_.picks.has_value() || i + kPrefetchRows >= rows_.ids.size()) return;
    PrefetchRow(Member(i + kPrefetchRows), row_bytes_);
  }
  char* Segment(int64_t id) const { return result_ + (id - rows_.first_id) * segment_bytes_; }

 private:
  const SegmentedRows& rows_;
  char* result_;
  int64_t width_;
  int64_t row_bytes_;
  int64_t segment_bytes_;
};

// Combines a row of the data into one of the result.
class RowCombiner {
 public:
  RowCombiner(const Reducer& reducer, DataType data_type, int64_t width)
      : combine_(reducer.combine()),
        width_(width),
        adds_inline_(reducer.sums_floats() && width <= kMaxInlineWidth),
        picks_inline_(
            data_type == DataType::kFloat && width <= kMaxInlineWidth &&
            (reducer.reduction() == Reduction::kMax || reducer.reduction() == Reduction::kMin)),
        picks_largest_(reducer.reduction() == Reduction::kMax),
        member_size_(DataTypeSize(data_type)),
        wide_size_(DataTypeSize(reducer.compute_type())) {
    if (data_type != reducer.compute_type()) widen_.emplace(data_type, reducer.compute_type());
  }

  double nanos() const { return combine_.nanos_per_element * static_cast<double>(width_); }

  void operator()(const char* member, char* segment) const {
    if (picks_inline_) {
      return picks_largest_ ? Pick<true>(member, segment) : Pick<false>(member, segment);
    }
    if (!adds_inline_)
      return widen_ ? CombineWidened(member, segment)
                    : combine_.row({{segment, member}, segment, width_});
    const auto* const in = reinterpret_cast<const float*>(member);
    auto* const out = reinterpret_cast<float*>(segment);
#pragma omp simd
    for (int64_t i = 0; i < width_; ++i) out[i] += in[i];
  }

  // For the first member of a segment.
  void Assign(const char* member, char* segment) const {
    if (widen_) return (*widen_)(member, width_, segment);
    std::memcpy(segment, member, width_ * wide_size_);
  }

  // For `count` consecutive rows of one element.
  void Fold(const char* members, int64_t count, char* segment) const {
    widen_ ? FoldWidened(members, count, segment) : combine_.fold(members, 1, count, segment);
  }

 private:
  // As Maximum or Minimum, a NaN wins.
  template <bool kLargest>
  void Pick(const char* member, char* segment) const {
    const auto* const in = reinterpret_cast<const float*>(member);
    auto* const out = reinterpret_cast<float*>(segment);
    const int64_t width = width_;
#pragma omp simd
    for (int64_t i = 0; i < width; ++i) {
      const float x = out[i];
      const float y = in[i];
      const float better = (kLargest ? x < y : y < x) ? y : x;
      out[i] = std::isnan(y) ? y : better;
    }
  }

  [[gnu::noinline]] void CombineWidened(const char* member, char* segment) const {
    CastBuffer buffer;
    for (int64_t first = 0; first < width_; first += CastBuffer::kElements) {
      const int64_t count = std::min(CastBuffer::kElements, width_ - first);
      char* const out = segment + first * wide_size_;
      combine_.row({{out, widen_->Read(member + first * member_size_, count, buffer)}, out, count});
    }
  }

  [[gnu::noinline]] void FoldWidened(const char* members, int64_t size, char* segment) const {
    CastBuffer buffer;
    alignas(Complex128) char folded[sizeof(Complex128)];
    for (int64_t first = 0; first < size; first += CastBuffer::kElements) {
      const int64_t count = std::min(CastBuffer::kElements, size - first);
      const void* const piece = widen_->Read(members + first * member_size_, count, buffer);
      combine_.fold(piece, 1, count, first == 0 ? segment : folded);
      if (first > 0) combine_.row({{segment, folded}, segment, 1});
    }
  }

  // For most embeddings, a call of the vector code costs more than the sum.
  static constexpr int64_t kMaxInlineWidth = 32;

  const Mapping& combine_;
  int64_t width_;
  bool adds_inline_;
  bool picks_inline_;
  bool picks_largest_;
  int64_t member_size_;
  int64_t wide_size_;
  std::optional<RowCaster> widen_;
};

}  // namespace

absl::StatusOr<int64_t> CountSegments(const Integers& ids) {
  if (ids.size() == 0) return 0;
  const int64_t last = ids[ids.size() - 1];
  if (last < 0) return InvalidArgument("segment ids must be >= 0, got ", last);
  if (last == std::numeric_limits<int64_t>::max())
    return InvalidArgument("The segment id ", last, " is too large");
  for (int64_t i = 1, previous = ids[0]; i < ids.size(); ++i) {
    const int64_t id = ids[i];
    if (id < previous)
      return InvalidArgument("segment ids are not increasing: ", id, " follows ", previous);
    if (!InRange(previous, last + 1)) {
      return InvalidArgument("Segment id ", previous, " out of range [0, ", last + 1,
                             "), possibly because 'segment_ids' input is not sorted.");
    }
    previous = id;
  }
  return last + 1;
}

void ReduceSortedSegments(const SegmentedRows& rows, const Reducer& reducer, Divisor divisor,
                          Tensor& result, ThreadPool& pool) {
  if (result.num_elements() == 0) return;
  const RowAccess access(rows, result);
  const Integers& ids = rows.ids;
  const bool can_fold = access.width() == 1 && !rows.picks.has_value();
  const RowCombiner combine(reducer, rows.data.dtype(), access.width());
  const int64_t first = LowerBound(ids, rows.first_id);
  const int64_t count = LowerBound(ids, rows.first_id + result.dim(0)) - first;
  pool.ParallelFor(count, kNanosPerRow + combine.nanos(), [&](int64_t begin, int64_t end) {
    begin += first;
    end += first;
    // A segment belongs to the shard in which it starts.
    while (begin > 0 && begin < end && ids[begin] == ids[begin - 1]) ++begin;
    while (begin < end) {
      const int64_t id = ids[begin];
      int64_t next = begin + 1;
      while (next < ids.size() && ids[next] == id) ++next;
      char* const out = access.Segment(id);
      if (can_fold) {
        combine.Fold(access.Member(begin), next - begin, out);
      } else {
        access.PrefetchAfter(begin);
        combine.Assign(access.Member(begin), out);
        for (int64_t i = begin + 1; i < next; ++i) {
          access.PrefetchAfter(i);
          combine(access.Member(i), out);
        }
      }
      DivideRow(divisor, next - begin, result, id - rows.first_id);
      begin = next;
    }
  });
}

void CombineIntoSegments(const SegmentedRows& rows, const Reducer& reducer, Tensor& result,
                         ThreadPool& pool) {
  if (result.num_elements() == 0) return;
  const RowAccess access(rows, result);
  const RowCombiner combine(reducer, rows.data.dtype(), access.width());
  const auto combine_range = [&](int64_t begin, int64_t end) {
    const int64_t first_id = rows.first_id + begin;
    const int64_t end_id = rows.first_id + end;
    for (int64_t i = 0; i < rows.ids.size(); ++i) {
      const int64_t id = rows.ids[i];
      if (id < first_id || id >= end_id) continue;
      combine(access.Member(i), access.Segment(id));
    }
  };
  // Each shard reads all the ids, which pays only if the rows are long.
  constexpr int64_t kWidthWorthSharing = 128;
  const int64_t segments = result.dim(0);
  if (access.width() < kWidthWorthSharing) return combine_range(0, segments);
  const double nanos = combine.nanos() * static_cast<double>(rows.ids.size());
  pool.ParallelFor(segments, nanos / static_cast<double>(segments), combine_range);
}

absl::StatusOr<Tensor> ReduceRuns(const Tensor& values, absl::Span<const int64_t> bounds,
                                  const Reducer& reducer) {
  const auto runs = static_cast<int64_t>(bounds.size()) - 1;
  ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(values.dtype(), {runs}));
  const RowCombiner combine(reducer, values.dtype(), /*width=*/1);
  const RowCaster narrow(reducer.compute_type(), values.dtype());
  const int64_t size = DataTypeSize(values.dtype());
  alignas(Complex128) char folded[sizeof(Complex128)];
  for (int64_t run = 0; run < runs; ++run) {
    combine.Fold(values.data() + bounds[run] * size, bounds[run + 1] - bounds[run], folded);
    narrow(folded, 1, result.mutable_data() + run * size);
  }
  return result;
}

void DivideRow(Divisor divisor, int64_t count, Tensor& tensor, int64_t row) {
  if (divisor == Divisor::kOne || count == 1) return;
  const int64_t width = tensor.num_elements() / tensor.dim(0);
  const auto members = static_cast<double>(count);
  DivideElements(tensor.dtype(), tensor.mutable_data() + row * width * DataTypeSize(tensor.dtype()),
                 width, divisor == Divisor::kCount ? members : std::sqrt(members));
}

}  // namespace tensord
