// The blocks that have pages of their own. Thread-safe.
#ifndef TENSORD_PLATFORM_LARGE_BLOCKS_H_
#define TENSORD_PLATFORM_LARGE_BLOCKS_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "tensord/platform/mutex.h"

namespace tensord {

// A freed block is kept by the CPU that freed it, whose cache may still hold it. A CPU that has
// none of a size takes another's.
class LargeBlocks {
 public:
  static constexpr size_t kMinBytes = size_t{128} << 10;

  // Of blocks over this size only one is kept, and it goes before any other is mapped.
  static constexpr size_t kOversizedBytes = size_t{512} << 20;

  explicit LargeBlocks(int num_cpus);
  ~LargeBlocks();

  // Null if the memory limit or the system refuses.
  void* Take(size_t bytes, int cpu);
  void Give(void* block, size_t bytes, int cpu);

  // Unmaps those that have lain unused since the previous call.
  void ReleaseStale();
  size_t idle_bytes() const { return idle_bytes_ + oversized_bytes_; }
  // Without an oversized one: 512 MiB, or on a large machine 128 MiB for each CPU.
  size_t max_idle_bytes() const;

 private:
  // Eight to each power of two, so that batches of varying size share blocks.
  static constexpr int kNumSizeClasses = 12 * 8 + 1;

  struct Idle {
    void* block;
    size_t bytes;
    uint64_t order;  // In its shard.
  };
  struct alignas(64) Shard {
    Mutex mu;
    std::array<std::vector<Idle>, kNumSizeClasses> idle ABSL_GUARDED_BY(mu);  // Oldest first.
    uint64_t num_given ABSL_GUARDED_BY(mu) = 0;
    uint64_t num_stale ABSL_GUARDED_BY(mu) = 0;
  };

  void* TakeIdle(int size_class, int cpu);
  // Each removes what it gives.
  Idle Remove(Shard& shard, int size_class, size_t position)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(shard.mu);
  std::optional<Idle> TakeOldest(Shard& shard, bool only_stale);
  std::optional<Idle> ExchangeOversized(std::optional<Idle> other);

  const int num_cpus_;
  std::vector<Shard> shards_;
  // These are only hints and totals, so relaxed is enough.
  std::array<std::atomic<uint64_t>, kNumSizeClasses> shards_with_class_ = {};  // A bit for each.
  std::atomic<size_t> idle_bytes_ = 0;
  std::atomic<size_t> oversized_bytes_ = 0;
  std::atomic<size_t> next_to_shrink_ = 0;

  Mutex oversized_mu_;
  std::optional<Idle> oversized_ ABSL_GUARDED_BY(oversized_mu_);
  bool is_oversized_stale_ ABSL_GUARDED_BY(oversized_mu_) = false;
};

}  // namespace tensord

#endif  // TENSORD_PLATFORM_LARGE_BLOCKS_H_
