#include "tensord/lib/framework/row_stripes.h"

#include <algorithm>
#include <numeric>

#include "absl/cleanup/cleanup.h"
#include "absl/numeric/bits.h"

namespace tensord {
namespace {

// A stripe is held for some ten microseconds at most, so a network thread may wait for one.
constexpr int64_t kMaxHeldElements = 16 << 10;
constexpr int64_t kMaxHeldSlices = 512;
// A kernel's loop cannot ask for its first rows early enough.
constexpr size_t kPrefetchedSlices = 8;

// Not a character type, whose stores might change anything.
enum class Stripe : uint8_t {};

bool TryLockAll(int stripe, absl::Span<RowLocks* const> locks) {
  for (size_t i = 0; i < locks.size(); ++i) {
    if (locks[i]->TryLock(stripe)) continue;
    while (i > 0) locks[--i]->Unlock(stripe);
    return false;
  }
  return true;
}

void LockAll(int stripe, absl::Span<RowLocks* const> locks) {
  for (RowLocks* lock : locks) lock->Lock(stripe);
}

// The first stripe of a set that is not empty, counting round from the one after `stripe`.
int NextIn(uint64_t stripes, int stripe) {
  return (stripe + 1 + absl::countr_zero(absl::rotr(stripes, stripe + 1))) % kNumStripes;
}

}  // namespace

StripedRows::StripedRows(absl::Span<const RowOffsets> slices, int64_t width, int64_t row_width)
    : width_(width), row_width_(row_width), slices_(new RowOffsets[slices.size()]) {
  // Loops that do one thing each overlap their turns best.
  const std::unique_ptr<Stripe[]> owned(new Stripe[slices.size()]);
  Stripe* const stripes = owned.get();
  for (size_t i = 0; i < slices.size(); ++i) stripes[i] = Stripe(StripeOf(RowOf(slices[i])));
  for (size_t i = 0; i < slices.size(); ++i) ++starts_[static_cast<int>(stripes[i]) + 1];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  std::array<RowOffsets*, kNumStripes> next;
  for (int stripe = 0; stripe < kNumStripes; ++stripe)
    next[stripe] = slices_.get() + starts_[stripe];
  for (size_t i = 0; i < slices.size(); ++i) *next[static_cast<int>(stripes[i])]++ = slices[i];
}

absl::Span<const RowOffsets> StripedRows::SlicesOf(int stripe) const {
  return absl::MakeConstSpan(slices_.get() + starts_[stripe], slices_.get() + starts_[stripe + 1]);
}

void StripedRows::Visit(int shard, int num_shards, absl::Span<RowLocks* const> locks,
                        Visitor prefetch, Visitor visit) const {
  uint64_t pending = 0;
  for (int stripe = shard; stripe < kNumStripes; stripe += num_shards) {
    if (!SlicesOf(stripe).empty()) pending |= uint64_t{1} << stripe;
  }
  // Threads start at different stripes, or they would follow one another round.
  thread_local int stripe = StripeOf(reinterpret_cast<intptr_t>(&stripe));
  int num_passed = 0;
  while (pending != 0) {
    const int current = stripe = NextIn(pending, stripe);
    if (!TryLockAll(current, locks)) {
      if (++num_passed < absl::popcount(pending)) continue;
      LockAll(current, locks);
    }
    num_passed = 0;
    pending &= ~(uint64_t{1} << current);
    if (pending != 0) {
      const int next = NextIn(pending, current);
      for (const RowLocks* lock : locks) lock->Prefetch(next);
      prefetch(next, SlicesOf(next).subspan(0, kPrefetchedSlices));
    }
    VisitStripe(current, locks, visit);
  }
}

void StripedRows::VisitStripe(int stripe, absl::Span<RowLocks* const> locks, Visitor visit) const {
  const size_t per_hold = std::clamp<int64_t>(kMaxHeldElements / width_, 1, kMaxHeldSlices);
  const absl::Span<const RowOffsets> slices = SlicesOf(stripe);
  for (size_t first = 0; first < slices.size(); first += per_hold) {
    if (first > 0) LockAll(stripe, locks);
    const absl::Cleanup unlock = [&] {
      for (RowLocks* lock : locks) lock->Unlock(stripe);
    };
    visit(stripe, slices.subspan(first, per_hold));
  }
}

}  // namespace tensord
