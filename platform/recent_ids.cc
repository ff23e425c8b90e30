#include "tensord/platform/recent_ids.h"

#include <algorithm>

#include "absl/hash/hash.h"

namespace tensord {

RecentIds::RecentIds(size_t capacity) : capacity_(std::max<size_t>(capacity, 1)) {}

size_t RecentIds::PlaceOf(int64_t id) const { return absl::HashOf(id) % buckets_.size(); }

bool RecentIds::Insert(int64_t id) {
  if (Contains(id)) return false;
  if (buckets_.empty()) buckets_.resize((capacity_ + kBucketSize - 1) / kBucketSize);
  auto& [size, ids] = buckets_[PlaceOf(id)];
  size = std::min({size + 1, kBucketSize, capacity_});
  std::copy_backward(ids.begin(), ids.begin() + size - 1, ids.begin() + size);
  ids.front() = id;
  return true;
}

bool RecentIds::Contains(int64_t id) const {
  if (buckets_.empty()) return false;
  const auto& [size, ids] = buckets_[PlaceOf(id)];
  return std::count(ids.begin(), ids.begin() + size, id) > 0;
}

void RecentIds::Erase(int64_t id) {
  if (buckets_.empty()) return;
  auto& [size, ids] = buckets_[PlaceOf(id)];
  size = std::remove(ids.begin(), ids.begin() + size, id) - ids.begin();
}

}  // namespace tensord
