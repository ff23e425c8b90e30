#include "tensord/lib/kernels/growing/key_index.h"

#include <algorithm>
#include <utility>

namespace tensord {
namespace {

constexpr uint32_t kFirstCapacity = 16;
constexpr int kCapacityBits = 11;
constexpr uint32_t kFullCapacity = 1 << kCapacityBits;
constexpr int kMaxDepth = 32 - kCapacityBits;

}  // namespace

// Segments fill at the same pace. With one limit they would all split within a few steps, so each
// gets its own, from 11/16 to 14/16 of its capacity.
KeyIndex::Segment::Segment(uint32_t capacity, int depth, Hash salt,
                           std::pmr::memory_resource& memory)
    : entries(capacity, &memory),
      max_size(capacity / 16 * 11 + salt % (capacity / 16 * 3)),
      depth(depth) {}

uint32_t KeyIndex::Segment::PlaceOf(Hash hash, Slot slot) const {
  uint32_t at = hash & mask();
  while (entries[at].slot != slot) at = (at + 1) & mask();
  return at;
}

void KeyIndex::Segment::Add(Entry entry) {
  entries[PlaceOf(entry.hash, kNone)] = entry;
  ++size;
}

void KeyIndex::Insert(Hash hash, Slot slot) {
  if (directory_.empty()) {
    segments_.push_back(std::make_unique<Segment>(kFirstCapacity, 0, hash, memory_));
    directory_.push_back(segments_.back().get());
    bytes_ += kFirstCapacity * sizeof(Entry);
  }
  while (SegmentOf(hash).size >= SegmentOf(hash).max_size) {
    const Segment& full = SegmentOf(hash);
    if (full.entries.size() < kFullCapacity || full.depth == kMaxDepth) {
      Enlarge(hash);
    } else {
      Split(hash);
    }
  }
  SegmentOf(hash).Add({hash, slot});
}

void KeyIndex::Enlarge(Hash hash) {
  Segment& segment = SegmentOf(hash);
  Segment larger(segment.entries.size() * 2, segment.depth, hash, memory_);
  for (const Entry entry : segment.entries) {
    if (entry.slot != kNone) larger.Add(entry);
  }
  bytes_ += segment.entries.size() * sizeof(Entry);
  segment = std::move(larger);
}

void KeyIndex::Split(Hash hash) {
  Segment& full = SegmentOf(hash);
  if (full.depth == depth_) {
    std::vector<Segment*> doubled(directory_.size() * 2);
    for (size_t i = 0; i < doubled.size(); ++i) doubled[i] = directory_[i / 2];
    directory_ = std::move(doubled);
    ++depth_;
  }
  const int depth = full.depth + 1;
  Segment low(kFullCapacity, depth, hash, memory_);
  Segment& high =
      *segments_.emplace_back(std::make_unique<Segment>(kFullCapacity, depth, hash >> 9, memory_));
  for (const Entry entry : full.entries) {
    if (entry.slot != kNone) ((entry.hash >> (32 - depth) & 1) != 0 ? high : low).Add(entry);
  }
  const size_t half = size_t{1} << (depth_ - depth);
  std::fill_n(&directory_[PrefixOf(hash) / (2 * half) * (2 * half) + half], half, &high);
  full = std::move(low);
  bytes_ += kFullCapacity * sizeof(Entry);
}

// Later entries of the run move up, so that there are no tombstones to slow a search down.
void KeyIndex::Erase(Hash hash, Slot slot) {
  Segment& segment = SegmentOf(hash);
  const uint32_t mask = segment.mask();
  uint32_t gap = segment.PlaceOf(hash, slot);
  for (uint32_t at = (gap + 1) & mask; segment.entries[at].slot != kNone; at = (at + 1) & mask) {
    if (((at - segment.entries[at].hash) & mask) < ((at - gap) & mask)) continue;
    segment.entries[gap] = segment.entries[at];
    gap = at;
  }
  segment.entries[gap] = {};
  --segment.size;
}

void KeyIndex::Move(Hash hash, Slot from, Slot to) {
  Segment& segment = SegmentOf(hash);
  segment.entries[segment.PlaceOf(hash, from)].slot = to;
}

}  // namespace tensord
