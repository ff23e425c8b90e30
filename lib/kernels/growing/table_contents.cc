#include "tensord/lib/kernels/growing/table_contents.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <utility>
#include <vector>

namespace tensord {

TableContents::Part::Part(const RowLayout& layout, bool evicts, TableArena& arena)
    : maps{{{layout.payload_bytes(), evicts, arena},
            {sizeof(int32_t), evicts, arena},
            {0, true, arena}}} {}

TableContents::Access::Access(TableContents& contents, int part)
    : contents_(contents),
      part_(contents.parts_[part]),
      lock_(part_.mu),
      bytes_before_(CountBytes()) {
  for (int kind = 0; kind < kNumRecordKinds; ++kind) sizes_before_[kind] = part_.maps[kind].size();
}

TableContents::Access::~Access() {
  const auto add = [](std::atomic<int64_t>& total, int64_t change) {
    if (change != 0) total += change;
  };
  for (int kind = 0; kind < kNumRecordKinds; ++kind) {
    add(contents_.sizes_[kind], part_.maps[kind].size() - sizes_before_[kind]);
  }
  add(contents_.bytes_, CountBytes() - bytes_before_);
}

int64_t TableContents::Access::CountBytes() const {
  int64_t bytes = 0;
  for (const RecordMap& map : part_.maps) bytes += map.bytes();
  return bytes;
}

char* TableContents::Access::AddRow(int64_t key, int64_t step) const {
  Forget(kWaiting, key);
  Forget(kEvicted, key);
  return part_.maps[kRow].Add(key, step);
}

void TableContents::Access::EvictRow(RecordMap::Slot slot, int64_t step, bool is_noted) const {
  RecordMap& rows = part_.maps[kRow];
  if (is_noted) {
    const int64_t key = RecordMap::KeyOf(rows.record(slot));
    Forget(kEvicted, key);
    part_.maps[kEvicted].Add(key, step);
  }
  rows.Erase(slot);
}

void TableContents::Access::Forget(RecordKind kind, int64_t key) const {
  RecordMap& map = part_.maps[kind];
  if (map.size() == 0) return;
  if (const RecordMap::Slot slot = map.Find(key); slot != RecordMap::kNone) map.Erase(slot);
}

TableContents::TableContents(const RowLayout& layout, bool evicts)
    : layout_(layout), evicts_(evicts) {
  for (int part = 0; part < kNumTableParts; ++part) parts_.emplace_back(layout, evicts, arena_);
}

int64_t TableContents::BytesFor(RecordKind kind) const {
  constexpr int64_t kLinkBytes = 8;
  return parts_[0].maps[kind].record_bytes() + kLinkBytes + KeyIndex::kMaxBytesPerEntry;
}

int64_t TableContents::CountUpdate(int64_t step) {
  int64_t last = last_step_;
  while (!last_step_.compare_exchange_weak(last, std::max(step, last + 1))) {
  }
  return std::max(step, last + 1);
}

int64_t TableContents::NextStep(int64_t step) const { return std::max(step, last_step_ + 1); }

int64_t TableContents::Evict(const KeyPolicy& policy, int64_t step, int64_t most) {
  if (!policy.evicts() && size(kEvicted) == 0) return 0;
  const MutexLock lock(evicting_);
  const Bounds bounds = {policy.evict_after, policy.max_rows, most};
  Trim(kWaiting, bounds, step, false);
  Trim(kEvicted, {std::max<int64_t>(policy.keep_evictions, 1), 0, most}, step, false);
  return Trim(kRow, bounds, step, policy.keep_evictions > 0);
}

// Each part has its own order, so this merges them.
int64_t TableContents::Trim(RecordKind kind, Bounds bounds, int64_t step, bool is_noted) {
  const int64_t surplus = bounds.max_size > 0 ? size(kind) - bounds.max_size : 0;
  if (size(kind) == 0 || (bounds.max_age == 0 && surplus <= 0)) return 0;
  int64_t count = 0;
  const auto must_go = [&](int64_t its_step) {
    const bool is_stale = bounds.max_age > 0 && its_step <= step - bounds.max_age;
    return count < bounds.most && (count < surplus || is_stale);
  };
  using StepAndPart = std::pair<int64_t, int>;
  std::priority_queue<StepAndPart, std::vector<StepAndPart>, std::greater<>> next;
  const auto trim_until = [&](int part, const auto& is_its_turn) {
    const Access access(*this, part);
    RecordMap& map = access[kind];
    for (; map.oldest() != RecordMap::kNone; ++count) {
      const int64_t its_step = RecordMap::StepOf(map.record(map.oldest()));
      if (!must_go(its_step)) return;
      if (!is_its_turn(its_step)) return static_cast<void>(next.emplace(its_step, part));
      if (kind == kRow) {
        access.EvictRow(map.oldest(), std::max<int64_t>(step, last_step_), is_noted);
      } else {
        map.Erase(map.oldest());
      }
    }
  };
  for (int part = 0; part < kNumTableParts; ++part) {
    trim_until(part, [](int64_t /*its_step*/) { return false; });
  }
  while (!next.empty()) {
    const int part = next.top().second;
    next.pop();
    trim_until(part,
               [&](int64_t its_step) { return next.empty() || its_step <= next.top().first; });
  }
  return count;
}

}  // namespace tensord
