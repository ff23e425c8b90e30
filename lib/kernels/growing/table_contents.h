#ifndef TENSORD_LIB_KERNELS_GROWING_TABLE_CONTENTS_H_
#define TENSORD_LIB_KERNELS_GROWING_TABLE_CONTENTS_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>

#include "tensord/lib/kernels/growing/mix_bits.h"
#include "tensord/lib/kernels/growing/record_map.h"
#include "tensord/lib/kernels/growing/row_layout.h"
#include "tensord/lib/kernels/growing/table_arena.h"
#include "tensord/lib/kernels/growing/table_mark.h"
#include "tensord/platform/mutex.h"

namespace tensord {

// What a table knows of a key. In this order in a checkpoint.
enum RecordKind {
  kRow,
  kWaiting,  // It has yet to be admitted. The payload is an int32: how often it has been seen.
  kEvicted,  // It has lost its row. There is no payload.
  kNumRecordKinds,
};

// Part of the checkpoint format, like the number of parts.
inline int PartOf(int64_t key) { return (key * kGoldenRatio >> 33) % kNumTableParts; }

// The records of one shard of a table. Each part has a lock of its own, which is held for some
// microseconds at a time. Thread-safe.
class TableContents {
 private:
  struct Part {
    Part(const RowLayout& layout, bool evicts, TableArena& arena);

    Mutex mu;
    std::array<RecordMap, kNumRecordKinds> maps;
  };

 public:
  // Holds one part's lock. The totals follow what was changed when it ends.
  class Access {
   public:
    Access(TableContents& contents, int part);
    Access(const Access&) = delete;
    Access& operator=(const Access&) = delete;
    ~Access();

    RecordMap& operator[](RecordKind kind) const { return part_.maps[kind]; }

    // Gives the payload of a row for a key that has none, and drops the key's other records.
    char* AddRow(int64_t key, int64_t step) const;
    // With `is_noted`, the key gets a record of kind kEvicted.
    void EvictRow(RecordMap::Slot slot, int64_t step, bool is_noted) const;
    void Forget(RecordKind kind, int64_t key) const;

   private:
    int64_t CountBytes() const;

    TableContents& contents_;
    Part& part_;
    const std::lock_guard<Mutex> lock_;
    std::array<int64_t, kNumRecordKinds> sizes_before_;
    const int64_t bytes_before_;
  };

  TableContents(const RowLayout& layout, bool evicts);

  const RowLayout& layout() const { return layout_; }
  bool evicts() const { return evicts_; }
  int64_t size(RecordKind kind) const { return sizes_[kind]; }
  int64_t bytes() const { return bytes_; }
  TableArena& arena() { return arena_; }
  // The most that a record of this kind adds to the bytes, on average.
  int64_t BytesFor(RecordKind kind) const;
  // What snapshots have copied, and not yet read.
  std::atomic<int64_t>& kept_bytes() { return kept_bytes_; }

  // The step to write into the records of an update that says it is `step`. Workers that run side
  // by side say the same, and one may be late. Counting here too keeps a row's step above that of
  // any earlier export of changes.
  int64_t CountUpdate(int64_t step);
  // Likewise for a change that is no step.
  int64_t NextStep(int64_t step) const;
  int64_t last_step() const { return last_step_; }

  // Drops at most `most` records of each kind that `policy` has no place for after `step`, oldest
  // first. Returns the number of rows.
  int64_t Evict(const KeyPolicy& policy, int64_t step, int64_t most);

 private:
  struct Bounds {
    int64_t max_age;   // Or zero.
    int64_t max_size;  // Or zero.
    int64_t most;
  };

  int64_t Trim(RecordKind kind, Bounds bounds, int64_t step, bool is_noted);

  const RowLayout layout_;
  const bool evicts_;
  TableArena arena_;
  std::deque<Part> parts_;
  Mutex evicting_;  // Two at once could each evict the same surplus.
  // These are only counters.
  std::array<std::atomic<int64_t>, kNumRecordKinds> sizes_ = {};
  std::atomic<int64_t> bytes_ = 0;
  std::atomic<int64_t> kept_bytes_ = 0;
  std::atomic<int64_t> last_step_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_GROWING_TABLE_CONTENTS_H_
