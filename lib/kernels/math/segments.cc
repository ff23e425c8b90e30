#include "tensord/lib/kernels/math/segments.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace tensord {
namespace {

constexpr double kNanosPerRow = 4;
constexpr int64_t kPrefetchRows = 8;
constexpr int64_t kPrefetchBytes = 256;
constexpr int64_t kCacheLineBytes = 64;

// The rows of a result that is not empty, and the rows of the data that go into them.
class RowAccess {
 public:
  RowAccess(const SegmentedRows& rows, Tensor& result)
      : rows_(rows),
        result_(result.mutable_data()),
        width_(result.num_elements() / result.dim(0)),
        row_bytes_(width_ * DataTypeSize(result.dtype())) {}

  int64_t width() const { return width_; }
  int64_t row_bytes() const { return row_bytes_; }
  const char* Member(int64_t i) const {
    return rows_.data.data() + (rows_.picks.has_value() ? (*rows_.picks)[i] : i) * row_bytes_;
  }
  // Picked rows miss the cache, so each is asked for a few members early.
  void PrefetchAfter(int64_t i) const {
    if (!rows_.picks.has_value() || i + kPrefetchRows >= rows_.ids.size()) return;
    const char* const ahead = Member(i + kPrefetchRows);
    const int64_t bytes = std::min(row_bytes_, kPrefetchBytes);
    for (int64_t at = 0; at < bytes; at += kCacheLineBytes) __builtin_prefetch(ahead + at);
  }
  char* Segment(int64_t id) const { return result_ + id * row_bytes_; }

 private:
  const SegmentedRows& rows_;
  char* result_;
  int64_t width_;
  int64_t row_bytes_;
};

// Combines a row of the data into one of the result.
class RowCombiner {
 public:
  RowCombiner(const Reducer& reducer, int64_t width)
      : combine_(reducer.combine()),
        width_(width),
        adds_inline_(reducer.sums_floats() && width <= kMaxInlineWidth) {}

  double nanos() const { return combine_.nanos_per_element * static_cast<double>(width_); }

  void operator()(const char* member, char* segment) const {
    if (!adds_inline_) return combine_.row({{segment, member}, segment, width_});
    const auto* const in = reinterpret_cast<const float*>(member);
    auto* const out = reinterpret_cast<float*>(segment);
#pragma omp simd
    for (int64_t i = 0; i < width_; ++i) out[i] += in[i];
  }

 private:
  // For most embeddings, a call of the vector code costs more than the sum.
  static constexpr int64_t kMaxInlineWidth = 32;

  const Mapping& combine_;
  int64_t width_;
  bool adds_inline_;
};

}  // namespace

void ReduceSortedSegments(const SegmentedRows& rows, const Reducer& reducer, Divisor divisor,
                          Tensor& result, ThreadPool& pool) {
  if (result.num_elements() == 0) return;
  const RowAccess access(rows, result);
  const Integers& ids = rows.ids;
  const bool can_fold = access.width() == 1 && !rows.picks.has_value();
  const RowCombiner combine(reducer, access.width());
  pool.ParallelFor(ids.size(), kNanosPerRow + combine.nanos(), [&](int64_t begin, int64_t end) {
    // A segment belongs to the shard in which it starts.
    while (begin > 0 && begin < end && ids[begin] == ids[begin - 1]) ++begin;
    while (begin < end) {
      const int64_t id = ids[begin];
      int64_t next = begin + 1;
      while (next < ids.size() && ids[next] == id) ++next;
      char* const out = access.Segment(id);
      if (can_fold) {
        reducer.combine().fold(access.Member(begin), 1, next - begin, out);
      } else {
        access.PrefetchAfter(begin);
        std::memcpy(out, access.Member(begin), access.row_bytes());
        for (int64_t i = begin + 1; i < next; ++i) {
          access.PrefetchAfter(i);
          combine(access.Member(i), out);
        }
      }
      DivideRow(divisor, next - begin, result, id);
      begin = next;
    }
  });
}

void CombineIntoSegments(const SegmentedRows& rows, const Reducer& reducer, Tensor& result,
                         ThreadPool& pool) {
  if (result.num_elements() == 0) return;
  const RowAccess access(rows, result);
  const RowCombiner combine(reducer, access.width());
  const auto combine_range = [&](int64_t first_id, int64_t end_id) {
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

void DivideRow(Divisor divisor, int64_t count, Tensor& tensor, int64_t row) {
  if (divisor == Divisor::kOne || count == 1) return;
  const int64_t width = tensor.num_elements() / tensor.dim(0);
  const auto members = static_cast<double>(count);
  DivideElements(tensor.dtype(), tensor.mutable_data() + row * width * DataTypeSize(tensor.dtype()),
                 width, divisor == Divisor::kCount ? members : std::sqrt(members));
}

}  // namespace tensord
