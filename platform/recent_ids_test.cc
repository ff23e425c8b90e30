#include "tensord/platform/recent_ids.h"

#include <cstdint>

#include "gtest/gtest.h"

namespace tensord {
namespace {

TEST(RecentIdsTest, KeepsTheLatestAndNoMoreThanAboutItsCapacity) {
  constexpr int64_t kCapacity = 3000;
  constexpr int64_t kCount = 10 * kCapacity;
  RecentIds recent(kCapacity);
  for (int64_t id = 0; id < kCount; ++id) ASSERT_TRUE(recent.Insert(id));
  int64_t kept = 0;
  for (int64_t id = 0; id < kCount; ++id) kept += recent.Contains(id) ? 1 : 0;
  EXPECT_EQ(kept, kCapacity);
  for (int64_t id = kCount - kCapacity / 20; id < kCount; ++id) EXPECT_FALSE(recent.Insert(id));
}

TEST(RecentIdsTest, ForgetsOneOrAll) {
  RecentIds recent(3);
  recent.Erase(0);
  EXPECT_FALSE(recent.Contains(0));
  for (const int64_t id : {0, 1, 2}) recent.Insert(id);
  recent.Erase(1);
  EXPECT_TRUE(recent.Insert(1));
  EXPECT_TRUE(recent.Contains(0));
  recent.Clear();
  EXPECT_FALSE(recent.Contains(2));
}

}  // namespace
}  // namespace tensord
