// The rows of a variable are hashed to stripes, each with a lock. An op sorts its rows by stripe
// and so takes each lock once, for a few microseconds.
#ifndef TENSORD_LIB_FRAMEWORK_ROW_STRIPES_H_
#define TENSORD_LIB_FRAMEWORK_ROW_STRIPES_H_

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>

#include "absl/base/optimization.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "tensord/lib/framework/row_offsets.h"

namespace tensord {

inline constexpr int kNumStripes = 64;

// `row` is the offset of the row's first element.
inline int StripeOf(int64_t row) {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  // Offsets are multiples of the width, and one product leaves some widths in few stripes.
  const uint64_t mixed = static_cast<uint64_t>(row) * kGoldenRatio;
  return static_cast<int>(((mixed ^ (mixed >> 32)) * kGoldenRatio) >> 58);
}

// One variable's locks. Thread-safe.
class RowLocks {
 public:
  // Its line is in the cache of whichever core came last.
  void Prefetch(int stripe) const { __builtin_prefetch(&stripes_[stripe], /*rw=*/1); }
  bool TryLock(int stripe) { return stripes_[stripe].mu.try_lock(); }
  // Goes before a holder that comes back for more.
  void Lock(int stripe) {
    const std::lock_guard next_in_line(stripes_[stripe].entrance);
    stripes_[stripe].mu.lock();
  }
  void Unlock(int stripe) { stripes_[stripe].mu.unlock(); }

 private:
  struct alignas(ABSL_CACHELINE_SIZE) Stripe {
    std::mutex mu;
    std::mutex entrance;
  };
  std::array<Stripe, kNumStripes> stripes_;
};

// Slices of a table, each within one row, sorted by stripe and otherwise in their order.
class StripedRows {
 public:
  using Visitor = absl::FunctionRef<void(int stripe, absl::Span<const RowOffsets> slices)>;

  StripedRows(absl::Span<const RowOffsets> slices, int64_t width, int64_t row_width);

  // The offset of the row that a slice lies in.
  int64_t RowOf(const RowOffsets& slice) const {
    return width_ == row_width_ ? slice.target : slice.target - slice.target % row_width_;
  }

  // Calls `visit` for the slices of every `num_shards`th stripe, with that stripe locked in all of
  // `locks`, which are in one order for all callers. Busy stripes come last. `prefetch` is told of
  // slices that are about to be visited. Allocates nothing.
  void Visit(int shard, int num_shards, absl::Span<RowLocks* const> locks, Visitor prefetch,
             Visitor visit) const;

 private:
  absl::Span<const RowOffsets> SlicesOf(int stripe) const;
  // The stripe is locked at first, and not afterwards.
  void VisitStripe(int stripe, absl::Span<RowLocks* const> locks, Visitor visit) const;

  const int64_t width_;
  const int64_t row_width_;
  std::unique_ptr<RowOffsets[]> slices_;
  std::array<int64_t, kNumStripes + 1> starts_ = {};
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_ROW_STRIPES_H_
