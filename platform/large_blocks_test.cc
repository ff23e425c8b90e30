#include "tensord/platform/large_blocks.h"

#include <random>
#include <thread>
#include <vector>

#include "gtest/gtest.h"

namespace tensord {
namespace {

constexpr size_t kMiB = size_t{1} << 20;

TEST(LargeBlocksTest, ACpuGetsItsOwnBlockFirstAndThenAnothers) {
  LargeBlocks blocks(128);
  void* const own = blocks.Take(kMiB, 0);
  void* const others = blocks.Take(kMiB, 0);
  blocks.Give(own, kMiB, 70);
  blocks.Give(others, kMiB, 3);
  EXPECT_EQ(blocks.Take(kMiB, 70), own);
  EXPECT_EQ(blocks.Take(kMiB, 70), others);
  EXPECT_EQ(blocks.idle_bytes(), 0);
  for (void* block : {own, others}) blocks.Give(block, kMiB, 0);
}

TEST(LargeBlocksTest, EverySizeGetsItsBlockBackAndNoSmallerOne) {
  LargeBlocks blocks(3);
  void* previous = nullptr;
  for (size_t bytes = LargeBlocks::kMinBytes; bytes <= LargeBlocks::kOversizedBytes; bytes *= 2) {
    for (const size_t size : {bytes, bytes + 1}) {
      void* const block = blocks.Take(size, 1);
      ASSERT_NE(block, nullptr);
      if (size <= LargeBlocks::kOversizedBytes) EXPECT_NE(block, previous) << size;
      blocks.Give(block, size, 1);
      if (size > LargeBlocks::kOversizedBytes / 8) continue;  // It may have passed the bound.
      EXPECT_EQ(blocks.Take(size, 2), block) << size;
      blocks.Give(previous = block, size, 2);
    }
  }
}

TEST(LargeBlocksTest, IdleMemoryIsBounded) {
  LargeBlocks blocks(2);
  std::vector<void*> taken(20);
  for (void*& block : taken) ASSERT_NE(block = blocks.Take(32 * kMiB, 0), nullptr);
  for (void* block : taken) blocks.Give(block, 32 * kMiB, 1);
  EXPECT_EQ(blocks.idle_bytes(), 512 * kMiB);
}

TEST(LargeBlocksTest, NoBlockIsGivenToTwoThreads) {
  LargeBlocks blocks(5);
  std::vector<std::thread> threads(16);
  for (int id = 0; id < threads.size(); ++id) {
    threads[id] = std::thread([&, id] {
      std::mt19937 random(id);
      for (int turn = 0; turn < 2000; ++turn) {
        const size_t bytes = LargeBlocks::kMinBytes << (random() % 3);
        auto* const block = static_cast<volatile int*>(blocks.Take(bytes, id));
        *block = id;
        turn % 100 == 0 ? blocks.ReleaseStale() : std::this_thread::yield();
        EXPECT_EQ(*block, id);
        blocks.Give(const_cast<int*>(block), bytes, static_cast<int>(random() % 5));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  blocks.ReleaseStale();
  blocks.ReleaseStale();
  EXPECT_EQ(blocks.idle_bytes(), 0);
}

}  // namespace
}  // namespace tensord
