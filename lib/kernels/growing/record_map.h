#ifndef TENSORD_LIB_KERNELS_GROWING_RECORD_MAP_H_
#define TENSORD_LIB_KERNELS_GROWING_RECORD_MAP_H_

#include <atomic>
#include <cstdint>
#include <cstring>
#include <deque>
#include <memory_resource>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "tensord/lib/kernels/growing/key_index.h"

namespace tensord {

// Records of one size, by key. A record is its key, the step that last wrote it, and a payload,
// just as in a checkpoint. They fill the slots from 0 up, in chunks that never move: only `Erase`
// changes the slot or the address of another. A lack of memory throws, and damages nothing.
// Thread-compatible.
class RecordMap {
 public:
  using Slot = KeyIndex::Slot;
  static constexpr Slot kNone = KeyIndex::kNone;
  static constexpr int64_t kStepOffset = 8;
  static constexpr int64_t kPayloadOffset = 16;

  class Snapshot;

  // To keep the records in the order of their steps takes 8 bytes more for each.
  RecordMap(int64_t payload_bytes, bool is_ordered, std::pmr::memory_resource& memory);
  RecordMap(const RecordMap&) = delete;
  RecordMap& operator=(const RecordMap&) = delete;
  ~RecordMap();

  static int64_t KeyOf(const char* record) { return NumberAt(record); }
  static int64_t StepOf(const char* record) { return NumberAt(record + kStepOffset); }

  int64_t size() const { return size_; }
  int64_t record_bytes() const { return record_bytes_; }
  int64_t bytes() const { return index_.bytes() + chunks_.size() * chunk_bytes(); }

  void Prefetch(int64_t key) const { index_.Prefetch(HashOf(key)); }
  Slot Find(int64_t key) const;
  // The same for about a hundred keys, whose cache misses overlap. It also fetches the first
  // `bytes` of each record.
  void FindAll(absl::Span<const int64_t> keys, int64_t bytes, Slot* slots) const;
  const char* record(Slot slot) const { return At(slot); }

  // Both give the payload to write. A step below an earlier one counts as that one.
  char* Add(int64_t new_key, int64_t step);
  char* Change(Slot slot, int64_t step);
  void Erase(Slot slot);

  // Adds a whole record with a new key. `SortBySteps` must follow the last.
  void Load(const char* record);
  void SortBySteps();
  // A record with the lowest step. kNone if there is none, or no order.
  Slot oldest() const { return oldest_; }

 private:
  struct Links {
    Slot older;
    Slot newer;
  };

  static int64_t NumberAt(const char* bytes) {
    int64_t number = 0;
    std::memcpy(&number, bytes, sizeof number);
    return number;
  }

  int64_t chunk_bytes() const { return stride_ << chunk_bits_; }
  void DropLastChunk();
  KeyIndex::Hash HashOf(int64_t key) const;
  char* At(Slot slot) const {
    return chunks_[slot >> chunk_bits_] + (slot & ((1 << chunk_bits_) - 1)) * stride_;
  }
  Links& LinksOf(Slot slot) const { return *reinterpret_cast<Links*>(At(slot) + record_bytes_); }
  Slot Append(int64_t key);
  char* Stamp(Slot slot, int64_t step);
  void LinkAsNewest(Slot slot);
  // Makes the two neighbours. Either may be kNone, for an end of the list.
  void Join(Slot older, Slot newer);
  void KeepForSnapshots(Slot slot);

  const int64_t record_bytes_;
  const bool is_ordered_;
  const int64_t stride_;
  const int chunk_bits_;
  const uint64_t seed_;
  std::pmr::memory_resource& memory_;
  KeyIndex index_;
  std::vector<char*> chunks_;
  Slot size_ = 0;
  int64_t latest_step_ = 0;
  Slot oldest_ = kNone;
  Slot newest_ = kNone;
  std::vector<Snapshot*> snapshots_;
};

// The records that a map had when this was made, to be read once. A record that changes before it
// has been read is copied first. It is part of the map as far as threads go, and ends before it.
class RecordMap::Snapshot {
 public:
  // The copies are counted in `kept_bytes`.
  Snapshot(RecordMap& map, std::atomic<int64_t>& kept_bytes);
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;
  ~Snapshot();

  int64_t size() const { return size_; }
  bool is_read() const { return next_ == size_; }
  // Gives the next few tens of KiB of whole records, in the order of their slots.
  void ReadSome(std::string& records);

 private:
  friend class RecordMap;

  void Keep(Slot slot);
  int64_t BytesOfCopy() const;

  RecordMap& map_;
  std::atomic<int64_t>& kept_bytes_;
  const Slot size_;
  Slot next_ = 0;
  std::deque<char> kept_;
  absl::flat_hash_map<Slot, Slot> place_in_kept_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_GROWING_RECORD_MAP_H_
