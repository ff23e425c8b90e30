#ifndef TENSORD_PLATFORM_RECENT_IDS_H_
#define TENSORD_PLATFORM_RECENT_IDS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace tensord {

// About the last `capacity` ids that were inserted. An id is forgotten when 15 later ones have
// shared its bucket: in a tenth of the capacity, that is less than one chance in a billion.
//
// All the memory comes in one block with the first id. A set of nodes would grow for hours, and
// each node would keep a page of the heap from going back to the system.
class RecentIds {
 public:
  explicit RecentIds(size_t capacity = 1);

  // False if it is there already.
  bool Insert(int64_t id);
  bool Contains(int64_t id) const;
  void Erase(int64_t id);
  void Clear() { buckets_.clear(); }

 private:
  static constexpr size_t kBucketSize = 15;

  struct Bucket {
    size_t size = 0;
    std::array<int64_t, kBucketSize> ids = {};  // Newest first.
  };

  size_t PlaceOf(int64_t id) const;

  size_t capacity_;
  std::vector<Bucket> buckets_;
};

}  // namespace tensord

#endif  // TENSORD_PLATFORM_RECENT_IDS_H_
