// Reductions of rows into the segments, or output rows, that a list of ids assigns them to.
#ifndef TENSORD_LIB_KERNELS_MATH_SEGMENTS_H_
#define TENSORD_LIB_KERNELS_MATH_SEGMENTS_H_

#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/reducer.h"
#include "tensord/platform/status.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// What the sum of a segment is divided by.
enum class Divisor : uint8_t { kOne, kCount, kSqrtOfCount };

// Row `picks[i]` of `data`, or row i if there are no picks, belongs to the segment `ids[i]`. The
// caller has checked that all of these rows and segments exist. A result has the compute type of
// `data`, and holds the segments from `first_id` on. The rows of other segments are left out.
struct SegmentedRows {
  const Tensor& data;
  Integers ids;
  std::optional<Integers> picks = std::nullopt;
  int64_t first_id = 0;
};

// The number of segments that sorted ids need. Fails unless they are sorted and not negative.
absl::StatusOr<int64_t> CountSegments(const Integers& ids);

// For sorted ids. Sets the rows of `result` that have members, and leaves the others.
void ReduceSortedSegments(const SegmentedRows& rows, const Reducer& reducer, Divisor divisor,
                          Tensor& result, ThreadPool& pool);

// Combines each row into what `result` holds, in order.
void CombineIntoSegments(const SegmentedRows& rows, const Reducer& reducer, Tensor& result,
                         ThreadPool& pool);

// Reduces the elements [bounds[i], bounds[i + 1]) of a vector, at least one, to element i of a
// result that has the vector's type.
absl::StatusOr<Tensor> ReduceRuns(const Tensor& values, absl::Span<const int64_t> bounds,
                                  const Reducer& reducer);

// Divides one row of `tensor` as for a segment with `count` > 0 members.
void DivideRow(Divisor divisor, int64_t count, Tensor& tensor, int64_t row);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_MATH_SEGMENTS_H_
