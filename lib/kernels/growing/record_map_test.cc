#include "tensord/lib/kernels/growing/record_map.h"

#include <cstring>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <utility>

#include "gtest/gtest.h"
#include "tensord/lib/kernels/growing/table_arena.h"

namespace tensord {
namespace {

// A record's payload is its step, once more.
using Steps = std::map<int64_t, int64_t>;

void ReadSome(RecordMap::Snapshot& snapshot, Steps& steps) {
  std::string records;
  snapshot.ReadSome(records);
  for (size_t at = 0; at < records.size(); at += 24) {
    EXPECT_EQ(records.substr(at + 8, 8), records.substr(at + 16, 8));
    const char* const record = &records[at];
    EXPECT_TRUE(steps.emplace(RecordMap::KeyOf(record), RecordMap::StepOf(record)).second);
  }
}

TEST(RecordMap, AgreesWithAStdMapAndSoDoSnapshotsThatAreReadMeanwhile) {
  std::mt19937_64 random(1);
  TableArena arena;
  RecordMap map(sizeof(int64_t), /*is_ordered=*/true, arena);
  std::atomic<int64_t> kept_bytes = 0;
  std::unique_ptr<RecordMap::Snapshot> snapshot;
  Steps model;
  Steps then;
  Steps read;
  int num_snapshots = 0;
  for (int64_t step = 1; step <= 80'000; ++step) {
    const auto key = static_cast<int64_t>(random() % 12'000 << 50);
    const RecordMap::Slot slot = map.Find(key);
    ASSERT_EQ(slot != RecordMap::kNone, model.count(key) == 1);
    if (random() % 10 >= (step < 60'000 ? 2 : 9)) {
      std::memcpy(slot == RecordMap::kNone ? map.Add(key, step) : map.Change(slot, step), &step, 8);
      model[key] = step;
    } else if (slot != RecordMap::kNone) {
      map.Erase(slot);
      model.erase(key);
    }
    if (step % 1000 != 0) continue;
    if (snapshot != nullptr && !snapshot->is_read()) {
      ReadSome(*snapshot, read);
      continue;
    }
    ASSERT_EQ(std::exchange(read, {}), std::exchange(then, model));
    snapshot = std::make_unique<RecordMap::Snapshot>(map, kept_bytes);
    ++num_snapshots;
  }
  EXPECT_GT(num_snapshots, 8);
  snapshot.reset();
  EXPECT_EQ(kept_bytes, 0);

  for (int64_t last = 0; map.oldest() != RecordMap::kNone; map.Erase(map.oldest())) {
    const char* const record = map.record(map.oldest());
    ASSERT_LT(last, RecordMap::StepOf(record));
    last = RecordMap::StepOf(record);
    ASSERT_EQ(model.extract(RecordMap::KeyOf(record)).mapped(), last);
  }
  EXPECT_TRUE(model.empty());

  const int64_t free_bytes = arena.free_bytes();
  for (int64_t key = 0; key < 4000; ++key) map.Add(key, 1);
  EXPECT_LT(arena.free_bytes(), free_bytes);
}

TEST(RecordMap, GrowsALittleAtATime) {
  TableArena arena;
  RecordMap map(0, /*is_ordered=*/false, arena);
  for (int64_t key = 0; key < 300'000; ++key) {
    const int64_t before = map.bytes();
    map.Add(key, 1);
    ASSERT_LE(map.bytes() - before, 64 << 10);
    ASSERT_LE(map.bytes(), (64 << 10) + key * (16 + KeyIndex::kMaxBytesPerEntry));
  }
  // So many keys have some hashes in common.
  for (int64_t key = 0; key < 300'000; ++key) {
    RecordMap::Slot slot = 0;
    map.FindAll({key}, 16, &slot);
    ASSERT_EQ(slot, key);
  }
}

}  // namespace
}  // namespace tensord
