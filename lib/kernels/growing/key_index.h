#ifndef TENSORD_LIB_KERNELS_GROWING_KEY_INDEX_H_
#define TENSORD_LIB_KERNELS_GROWING_KEY_INDEX_H_

#include <cstdint>
#include <memory>
#include <memory_resource>
#include <vector>

namespace tensord {

// Finds the slot of a record by the hash of its key, which the record itself holds. It grows by
// splitting one segment of 16 KiB at a time (extendible hashing), so no insertion is slow and no
// second copy is ever needed. Thread-compatible.
class KeyIndex {
 public:
  using Hash = uint32_t;
  using Slot = uint32_t;
  static constexpr Slot kNone = UINT32_MAX;
  // The most that it takes for each entry, once it has a few thousand.
  static constexpr int64_t kMaxBytesPerEntry = 24;

  explicit KeyIndex(std::pmr::memory_resource& memory) : memory_(memory) {}

  int64_t bytes() const { return bytes_; }

  void Prefetch(Hash hash) const {
    if (directory_.empty()) return;
    const Segment& segment = SegmentOf(hash);
    __builtin_prefetch(&segment.entries[hash & segment.mask()]);
  }

  // The first slot with this hash for which `has_key(slot)`, or kNone.
  template <typename HasKey>
  Slot Find(Hash hash, HasKey has_key) const {
    if (directory_.empty()) return kNone;
    const Segment& segment = SegmentOf(hash);
    for (uint32_t at = hash & segment.mask();; at = (at + 1) & segment.mask()) {
      const Entry entry = segment.entries[at];
      if (entry.slot == kNone || (entry.hash == hash && has_key(entry.slot))) return entry.slot;
    }
  }

  // If it throws, for lack of memory, the entries are as they were.
  void Insert(Hash hash, Slot slot);
  // For an entry that is there.
  void Erase(Hash hash, Slot slot);
  void Move(Hash hash, Slot from, Slot to);

 private:
  struct Entry {
    Hash hash = 0;
    Slot slot = kNone;
  };

  // The entries whose hashes share their top `depth` bits, probed linearly from the low bits.
  struct Segment {
    Segment(uint32_t capacity, int depth, Hash salt, std::pmr::memory_resource& memory);

    uint32_t mask() const { return entries.size() - 1; }
    uint32_t PlaceOf(Hash hash, Slot slot) const;
    void Add(Entry entry);

    std::pmr::vector<Entry> entries;
    uint32_t size = 0;
    uint32_t max_size;
    int depth;
  };

  size_t PrefixOf(Hash hash) const { return (uint64_t{hash} << depth_) >> 32; }
  Segment& SegmentOf(Hash hash) const { return *directory_[PrefixOf(hash)]; }
  void Enlarge(Hash hash);
  void Split(Hash hash);

  std::pmr::memory_resource& memory_;
  int depth_ = 0;
  std::vector<Segment*> directory_;  // By the top `depth_` bits.
  std::vector<std::unique_ptr<Segment>> segments_;
  int64_t bytes_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_GROWING_KEY_INDEX_H_
