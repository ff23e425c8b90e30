#ifndef TENSORD_PLATFORM_SHARDS_BY_ID_H_
#define TENSORD_PLATFORM_SHARDS_BY_ID_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace tensord {

// The parts of a table that every step uses, so that steps share no lock. `Shard` has its own.
template <typename Shard>
class ShardsById {
 public:
  // For a table that keeps about its last `capacity` ids.
  explicit ShardsById(size_t capacity)
      : shards_(std::clamp<size_t>(capacity / kMinCapacityOfEach, 1, kMaxShards)),
        capacity_of_each_((capacity + shards_.size() - 1) / shards_.size()) {}

  Shard& Of(int64_t id) { return shards_[static_cast<uint64_t>(id) % shards_.size()]; }
  size_t capacity_of_each() const { return capacity_of_each_; }

  auto begin() { return shards_.begin(); }
  auto end() { return shards_.end(); }

 private:
  // A prime, so that ids with a pattern spread too.
  static constexpr size_t kMaxShards = 37;
  // Random ids fill shards of this size about evenly.
  static constexpr size_t kMinCapacityOfEach = 256;

  struct alignas(64) Padded : Shard {};

  std::vector<Padded> shards_;
  const size_t capacity_of_each_;
};

}  // namespace tensord

#endif  // TENSORD_PLATFORM_SHARDS_BY_ID_H_
