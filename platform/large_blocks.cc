#include "tensord/platform/large_blocks.h"

#include <sys/mman.h>

#include <algorithm>
#include <utility>

#include "absl/numeric/bits.h"
#include "tensord/platform/memory_limit.h"
#include "tensord/platform/scratch_scope.h"

namespace tensord {
namespace {

constexpr size_t kHugePageBytes = size_t{2} << 20;
constexpr size_t kIdleBytesPerCpu = size_t{128} << 20;
constexpr int kMaxShards = 64;

size_t RoundedUp(size_t bytes) {
  if (bytes > LargeBlocks::kOversizedBytes) return bytes;
  const size_t step = absl::bit_floor(bytes) / 8;
  return (bytes + step - 1) / step * step;
}

int SizeClassOf(size_t rounded) {
  const int doublings = absl::bit_width(rounded / LargeBlocks::kMinBytes) - 1;
  return doublings * 8 + static_cast<int>(rounded / (absl::bit_floor(rounded) / 8)) - 8;
}

}  // namespace

LargeBlocks::LargeBlocks(int num_cpus)
    : num_cpus_(num_cpus), shards_(std::clamp(num_cpus, 1, kMaxShards)) {}

LargeBlocks::~LargeBlocks() {
  ReleaseStale();
  ReleaseStale();
}

size_t LargeBlocks::max_idle_bytes() const {
  return std::max(kOversizedBytes, std::min(kIdleBytesPerCpu * num_cpus_, MemoryLimitBytes() / 8));
}

void* LargeBlocks::Take(size_t bytes, int cpu) {
  const ScratchScope suspended(nullptr);
  bytes = RoundedUp(bytes);
  if (bytes <= kOversizedBytes) {
    if (void* const block = TakeIdle(SizeClassOf(bytes), cpu)) return block;
  }
  if (const std::optional<Idle> oversized = ExchangeOversized(std::nullopt)) {
    if (oversized->bytes == bytes) return oversized->block;
    UnmapPages(oversized->block, oversized->bytes);
  }
  void* const block = MapPages(bytes);
  if (block != nullptr && bytes >= kHugePageBytes) madvise(block, bytes, MADV_HUGEPAGE);
  return block;
}

void* LargeBlocks::TakeIdle(int size_class, int cpu) {
  const auto own = static_cast<int>(static_cast<unsigned>(cpu) % shards_.size());
  uint64_t stocked =
      absl::rotr(shards_with_class_[size_class].load(std::memory_order_relaxed), own);
  for (; stocked != 0; stocked &= stocked - 1) {
    Shard& shard = shards_[(own + absl::countr_zero(stocked)) % kMaxShards];
    MutexLock lock(shard.mu);
    // The newest is the likeliest to be in a cache.
    const size_t count = shard.idle[size_class].size();
    if (count > 0) return Remove(shard, size_class, count - 1).block;
  }
  return nullptr;
}

void LargeBlocks::Give(void* block, size_t bytes, int cpu) {
  // The lists grow under a lock and in destructors, where `new` must neither check nor refuse.
  const ScratchScope suspended(nullptr);
  bytes = RoundedUp(bytes);
  if (bytes > kOversizedBytes) {
    if (const auto old = ExchangeOversized(Idle{block, bytes, 0}))
      UnmapPages(old->block, old->bytes);
    return;
  }
  {
    const size_t own = static_cast<unsigned>(cpu) % shards_.size();
    const int size_class = SizeClassOf(bytes);
    Shard& shard = shards_[own];
    MutexLock lock(shard.mu);
    shard.idle[size_class].push_back({block, bytes, shard.num_given++});
    if (shard.idle[size_class].size() == 1) {
      shards_with_class_[size_class].fetch_or(uint64_t{1} << own, std::memory_order_relaxed);
    }
    idle_bytes_.fetch_add(bytes, std::memory_order_relaxed);
  }
  while (idle_bytes_ > kOversizedBytes && idle_bytes_ > max_idle_bytes()) {
    Shard& shard = shards_[next_to_shrink_++ % shards_.size()];
    if (const auto old = TakeOldest(shard, /*only_stale=*/false))
      UnmapPages(old->block, old->bytes);
  }
}

void LargeBlocks::ReleaseStale() {
  for (Shard& shard : shards_) {
    while (const auto old = TakeOldest(shard, /*only_stale=*/true))
      UnmapPages(old->block, old->bytes);
    MutexLock lock(shard.mu);
    shard.num_stale = shard.num_given;
  }
  {
    MutexLock lock(oversized_mu_);
    if (!std::exchange(is_oversized_stale_, true)) return;
  }
  if (const auto old = ExchangeOversized(std::nullopt)) UnmapPages(old->block, old->bytes);
}

LargeBlocks::Idle LargeBlocks::Remove(Shard& shard, int size_class, size_t position) {
  std::vector<Idle>& list = shard.idle[size_class];
  const Idle removed = list[position];
  list.erase(list.begin() + static_cast<ptrdiff_t>(position));
  if (list.empty()) {
    const uint64_t bit = uint64_t{1} << (&shard - shards_.data());
    shards_with_class_[size_class].fetch_and(~bit, std::memory_order_relaxed);
  }
  idle_bytes_.fetch_sub(removed.bytes, std::memory_order_relaxed);
  return removed;
}

std::optional<LargeBlocks::Idle> LargeBlocks::TakeOldest(Shard& shard, bool only_stale) {
  MutexLock lock(shard.mu);
  uint64_t oldest = only_stale ? shard.num_stale : shard.num_given;
  std::optional<int> found;
  for (int size_class = 0; size_class < kNumSizeClasses; ++size_class) {
    const std::vector<Idle>& list = shard.idle[size_class];
    if (list.empty() || list.front().order >= oldest) continue;
    oldest = list.front().order;
    found = size_class;
  }
  if (!found) return std::nullopt;
  return Remove(shard, *found, 0);
}

std::optional<LargeBlocks::Idle> LargeBlocks::ExchangeOversized(std::optional<Idle> other) {
  MutexLock lock(oversized_mu_);
  is_oversized_stale_ = false;
  oversized_bytes_ = other ? other->bytes : 0;
  return std::exchange(oversized_, other);
}

}  // namespace tensord
