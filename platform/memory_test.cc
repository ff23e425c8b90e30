#include "tensord/platform/memory.h"

#include <cstdint>
#include <cstring>
#include <limits>
#include <string>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/platform/memory_limit.h"
#include "tensord/platform/task_limits.h"

namespace tensord {
namespace {

constexpr size_t kMiB = size_t{1} << 20;

TEST(MemoryTest, LiveBlocksAreAlignedAndApart) {
  for (const size_t bytes : {1, 128, 129, 5000, (128 << 10) - 1, 128 << 10, (2 << 20) + 1}) {
    std::vector<char*> blocks(3);
    for (int i = 0; i < blocks.size(); ++i) {
      blocks[i] = static_cast<char*>(AllocateBlock(bytes));
      ASSERT_EQ(reinterpret_cast<uintptr_t>(blocks[i]) % kBlockAlignment, 0) << bytes;
      std::memset(blocks[i], i, bytes);
    }
    for (int i = 0; i < blocks.size(); ++i) {
      EXPECT_TRUE(blocks[i][0] == i && blocks[i][bytes - 1] == i) << bytes;
      FreeBlock(blocks[i], bytes);
    }
  }
}

TEST(MemoryTest, RefusesMoreThanTheMachineHas) {
  EXPECT_EQ(AllocateBlock(MemoryLimitBytes() + 1), nullptr);
  EXPECT_EQ(AllocateBlock(std::numeric_limits<size_t>::max()), nullptr);
}

TEST(MemoryTest, AnotherThreadMayFreeMoreTinyBlocksThanItKeeps) {
  std::vector<void*> blocks(2000);
  for (void*& block : blocks) ASSERT_NE(block = AllocateBlock(64), nullptr);
  std::thread([&] {
    for (void* block : blocks) FreeBlock(block, 64);
  }).join();
}

#ifndef __SANITIZE_ADDRESS__  // Which turns recycling off.

TEST(MemoryTest, AFreedBlockServesASimilarSize) {
  for (const size_t bytes : {size_t{128}, 4 * kMiB}) {
    void* first = AllocateBlock(bytes);
    FreeBlock(first, bytes);
    void* second = AllocateBlock(bytes - 50);
    EXPECT_EQ(second, first) << bytes;
    FreeBlock(second, bytes - 50);
  }
}

TEST(MemoryTest, ABlockIsReleasedAfterAWholeIdleInterval) {
  FreeBlock(AllocateBlock(kMiB), kMiB);
  ReleaseIdleBlocks();
  FreeBlock(AllocateBlock(16 * kMiB), 16 * kMiB);
  ReleaseIdleBlocks();
  EXPECT_EQ(IdleBlockBytes(), 16 * kMiB);
  ReleaseIdleBlocks();
  EXPECT_EQ(IdleBlockBytes(), 0);
}

TEST(MemoryTest, OneOversizedBlockIsKeptUntilAnotherIsMappedOrItGoesStale) {
  constexpr size_t kOversized = 600 * kMiB;
  ReleaseIdleBlocks();
  ReleaseIdleBlocks();
  void* const first = AllocateBlock(kOversized);
  auto* const second = static_cast<char*>(AllocateBlock(kOversized));
  ASSERT_TRUE(first != nullptr && second != nullptr);
  *second = 'x';
  FreeBlock(first, kOversized);
  FreeBlock(second, kOversized);
  EXPECT_EQ(IdleBlockBytes(), kOversized);
  auto* const again = static_cast<char*>(AllocateBlock(kOversized));
  EXPECT_EQ(*again, 'x');
  FreeBlock(again, kOversized);

  FreeBlock(AllocateBlock(kMiB), kMiB);
  EXPECT_EQ(IdleBlockBytes(), kMiB);

  FreeBlock(AllocateBlock(kOversized), kOversized);
  ReleaseIdleBlocks();
  EXPECT_EQ(IdleBlockBytes(), kMiB + kOversized);
  ReleaseIdleBlocks();
  EXPECT_EQ(IdleBlockBytes(), 0);
}

class MemoryLimitTest : public testing::Test {
 protected:
  MemoryLimitTest() {
    ReleaseIdleBlocks();
    ReleaseIdleBlocks();
    task_limits.max_memory_mb = static_cast<int64_t>(UsedMemoryBytes() / kMiB) + 1000;
  }
  ~MemoryLimitTest() override { task_limits = {}; }

  static size_t Percent(size_t share) { return MemoryLimitBytes() / 100 * share; }
};

TEST_F(MemoryLimitTest, BlocksCountBeforeTheyAreWritten) {
  void* const first = AllocateBlock(Percent(60));
  ASSERT_NE(first, nullptr);
  EXPECT_EQ(AllocateBlock(Percent(60)), nullptr);
  EXPECT_FALSE(HasRoomFor(Percent(60)));
  FreeBlock(first, Percent(60));
  EXPECT_TRUE(HasRoomFor(Percent(60)));
}

TEST_F(MemoryLimitTest, IdleBlocksAreGivenUpBeforeARefusal) {
  FreeBlock(AllocateBlock(400 * kMiB), 400 * kMiB);
  ASSERT_GT(IdleBlockBytes(), 0);
  void* const block = AllocateBlock(900 * kMiB);
  ASSERT_NE(block, nullptr);
  EXPECT_EQ(IdleBlockBytes(), 0);
  FreeBlock(block, 900 * kMiB);
}

TEST_F(MemoryLimitTest, TheHeapCountsButScalarsAreNeverRefused) {
  const std::string heap(64 * kMiB, 'x');
  EXPECT_GE(UsedMemoryBytes(), heap.size());
  task_limits.max_memory_mb = 64;
  EXPECT_FALSE(HasRoomFor(32 * kMiB));
  EXPECT_EQ(AllocateBlock(1000), nullptr);
  void* const tiny = AllocateBlock(100);
  ASSERT_NE(tiny, nullptr);
  FreeBlock(tiny, 100);
}

#endif

}  // namespace
}  // namespace tensord
