#include "tensord/lib/kernels/growing/key_bursts.h"

#include <algorithm>
#include <numeric>

namespace tensord {
namespace {

// A burst's rows stay in the first-level cache.
constexpr int64_t kBurstBytes = 16 << 10;
constexpr double kNanosPerKey = 20;
constexpr double kNanosPerByte = 0.2;
// The work waits for memory. Split finer, it costs a ps more CPU time than it saves a step.
constexpr double kMinShardNanos = 400'000;

}  // namespace

KeyBursts::KeyBursts(absl::Span<const int64_t> keys, const float* rows, int64_t dim)
    : rows_(rows), dim_(dim), keys_(keys.size()), positions_(keys.size()) {
  for (const int64_t key : keys) ++starts_[PartOf(key) + 1];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  auto ends = starts_;
  for (size_t i = 0; i < keys.size(); ++i) {
    const int64_t at = ends[PartOf(keys[i])]++;
    keys_[at] = keys[i];
    positions_[at] = i;
  }
}

void KeyBursts::ForEach(ThreadPool& pool, TableContents& contents, int64_t payload_bytes,
                        absl::FunctionRef<void(const KeyBurst&)> visit) const {
  const int64_t bytes = RecordMap::kPayloadOffset + payload_bytes;
  const int64_t most = std::clamp<int64_t>(kBurstBytes / bytes, 1, KeyBurst::kMaxKeys);
  const double nanos = (kNanosPerKey + kNanosPerByte * bytes) * keys_.size();
  const int count = std::clamp<double>(nanos / kMinShardNanos, 1, pool.num_threads());
  pool.RunShards(count, [&](int shard) {
    std::array<RecordMap::Slot, KeyBurst::kMaxKeys> slots;
    std::vector<float> scratch;
    for (int part = shard; part < kNumTableParts; part += count) {
      for (int64_t at = starts_[part]; at < starts_[part + 1]; at += most) {
        const absl::Span<const int64_t> keys(&keys_[at], std::min(most, starts_[part + 1] - at));
        for (size_t i = 0; rows_ != nullptr && i < keys.size(); ++i) {
          __builtin_prefetch(rows_ + positions_[at + i] * dim_);
        }
        const TableContents::Access access(contents, part);
        access[kRow].FindAll(keys, bytes, slots.data());
        visit({access, keys, &positions_[at], slots.data(), scratch});
      }
    }
  });
}

}  // namespace tensord
