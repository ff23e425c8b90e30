#include "tensord/lib/kernels/growing/record_map.h"

#include <algorithm>
#include <new>
#include <utility>

#include "absl/numeric/bits.h"
#include "tensord/lib/kernels/growing/mix_bits.h"
#include "tensord/platform/random.h"

namespace tensord {
namespace {

constexpr int64_t kMaxChunkBytes = 32 << 10;
constexpr int64_t kReadBytes = 32 << 10;
constexpr int64_t kCacheLineBytes = 64;
constexpr int64_t kMaxPrefetchedBytes = 512;  // Beyond that, the hardware has caught on.

int ChunkBitsFor(int64_t stride) {
  return absl::bit_width<uint64_t>(std::max<int64_t>(kMaxChunkBytes / stride, 1)) - 1;
}

}  // namespace

// The seed is random, so that no choice of ids can crowd one segment.
RecordMap::RecordMap(int64_t payload_bytes, bool is_ordered, std::pmr::memory_resource& memory)
    : record_bytes_(kPayloadOffset + payload_bytes),
      is_ordered_(is_ordered),
      stride_(record_bytes_ + (is_ordered ? sizeof(Links) : 0)),
      chunk_bits_(ChunkBitsFor(stride_)),
      seed_(RandomId()),
      memory_(memory),
      index_(memory) {}

RecordMap::~RecordMap() {
  while (!chunks_.empty()) DropLastChunk();
}

void RecordMap::DropLastChunk() {
  memory_.deallocate(chunks_.back(), chunk_bytes());
  chunks_.pop_back();
}

KeyIndex::Hash RecordMap::HashOf(int64_t key) const { return MixBits(key ^ seed_) >> 32; }

RecordMap::Slot RecordMap::Find(int64_t key) const {
  return index_.Find(HashOf(key), [&](Slot slot) { return KeyOf(At(slot)) == key; });
}

void RecordMap::FindAll(absl::Span<const int64_t> keys, int64_t bytes, Slot* slots) const {
  for (size_t i = 0; i < keys.size(); ++i) {
    slots[i] = HashOf(keys[i]);
    index_.Prefetch(slots[i]);
  }
  const int64_t last = std::min(bytes, kMaxPrefetchedBytes) - 1;
  for (size_t i = 0; i < keys.size(); ++i) {
    slots[i] = index_.Find(slots[i], [](Slot /*slot*/) { return true; });
    if (slots[i] == kNone) continue;
    const char* const likely = At(slots[i]);
    for (int64_t at = 0; at < last; at += kCacheLineBytes) __builtin_prefetch(likely + at);
    __builtin_prefetch(likely + last);
  }
  for (size_t i = 0; i < keys.size(); ++i) {
    if (slots[i] != kNone && KeyOf(At(slots[i])) != keys[i]) slots[i] = Find(keys[i]);
  }
}

RecordMap::Slot RecordMap::Append(int64_t key) {
  if (size_ == kNone) throw std::bad_alloc();
  if (size_ >> chunk_bits_ == chunks_.size()) {
    chunks_.reserve(absl::bit_ceil(chunks_.size() + 1));
    chunks_.push_back(static_cast<char*>(memory_.allocate(chunk_bytes())));
  }
  index_.Insert(HashOf(key), size_);
  std::memcpy(At(size_), &key, sizeof key);
  return size_++;
}

char* RecordMap::Stamp(Slot slot, int64_t step) {
  latest_step_ = std::max(latest_step_, step);
  char* const record = At(slot);
  std::memcpy(record + kStepOffset, &latest_step_, sizeof latest_step_);
  if (is_ordered_) LinkAsNewest(slot);
  return record + kPayloadOffset;
}

char* RecordMap::Add(int64_t new_key, int64_t step) { return Stamp(Append(new_key), step); }

char* RecordMap::Change(Slot slot, int64_t step) {
  KeepForSnapshots(slot);
  if (is_ordered_) Join(LinksOf(slot).older, LinksOf(slot).newer);
  return Stamp(slot, step);
}

// The last record fills the gap.
void RecordMap::Erase(Slot slot) {
  const Slot last = size_ - 1;
  KeepForSnapshots(slot);
  KeepForSnapshots(last);
  index_.Erase(HashOf(KeyOf(At(slot))), slot);
  if (is_ordered_) Join(LinksOf(slot).older, LinksOf(slot).newer);
  if (slot != last) {
    std::memcpy(At(slot), At(last), stride_);
    index_.Move(HashOf(KeyOf(At(slot))), last, slot);
    if (is_ordered_) {
      Join(LinksOf(slot).older, slot);
      Join(slot, LinksOf(slot).newer);
    }
  }
  --size_;
  if (chunks_.size() > (size_ >> chunk_bits_) + 2) DropLastChunk();
}

void RecordMap::Load(const char* record) {
  const Slot slot = Append(KeyOf(record));
  std::memcpy(At(slot), record, record_bytes_);
  latest_step_ = std::max(latest_step_, StepOf(record));
  if (is_ordered_) LinkAsNewest(slot);
}

void RecordMap::SortBySteps() {
  if (!is_ordered_) return;
  std::vector<std::pair<int64_t, Slot>> order(size_);
  for (Slot slot = 0; slot < size_; ++slot) order[slot] = {StepOf(At(slot)), slot};
  std::sort(order.begin(), order.end());
  oldest_ = newest_ = kNone;
  for (const auto& [step, slot] : order) LinkAsNewest(slot);
}

void RecordMap::LinkAsNewest(Slot slot) {
  Join(newest_, slot);
  Join(slot, kNone);
}

void RecordMap::Join(Slot older, Slot newer) {
  (older == kNone ? oldest_ : LinksOf(older).newer) = newer;
  (newer == kNone ? newest_ : LinksOf(newer).older) = older;
}

void RecordMap::KeepForSnapshots(Slot slot) {
  for (Snapshot* snapshot : snapshots_) snapshot->Keep(slot);
}

RecordMap::Snapshot::Snapshot(RecordMap& map, std::atomic<int64_t>& kept_bytes)
    : map_(map), kept_bytes_(kept_bytes), size_(map.size_) {
  map_.snapshots_.push_back(this);
}

RecordMap::Snapshot::~Snapshot() {
  map_.snapshots_.erase(std::find(map_.snapshots_.begin(), map_.snapshots_.end(), this));
  kept_bytes_ -= place_in_kept_.size() * BytesOfCopy();
}

int64_t RecordMap::Snapshot::BytesOfCopy() const {
  constexpr int64_t kBytesOfPlace = 16;
  return map_.record_bytes_ + kBytesOfPlace;
}

void RecordMap::Snapshot::Keep(Slot slot) {
  if (slot < next_ || slot >= size_ || place_in_kept_.contains(slot)) return;
  const Slot place = kept_.size() / map_.record_bytes_;
  kept_.insert(kept_.end(), map_.record(slot), map_.record(slot) + map_.record_bytes_);
  place_in_kept_.emplace(slot, place);
  kept_bytes_ += BytesOfCopy();
}

void RecordMap::Snapshot::ReadSome(std::string& records) {
  const int64_t bytes = map_.record_bytes_;
  const int64_t count = std::min<int64_t>(size_ - next_, std::max<int64_t>(kReadBytes / bytes, 1));
  records.resize(count * bytes);
  for (int64_t i = 0; i < count; ++i, ++next_) {
    if (const auto place = place_in_kept_.find(next_); place != place_in_kept_.end()) {
      const auto copy = kept_.begin() + place->second * bytes;
      std::copy(copy, copy + bytes, &records[i * bytes]);
    } else {
      std::memcpy(&records[i * bytes], map_.At(next_), bytes);
    }
  }
}

}  // namespace tensord
