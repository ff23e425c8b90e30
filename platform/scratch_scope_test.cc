#include "tensord/platform/scratch_scope.h"

#include <atomic>
#include <cstdlib>
#include <initializer_list>
#include <list>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/platform/memory_limit.h"
#include "tensord/platform/scratch_scope_testing.h"
#include "tensord/platform/task_limits.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {
namespace {

constexpr size_t kSpareMib = 16;
constexpr size_t kTooMuch = 2 * kSpareMib << 20;

void TakeTooMuch() { [[maybe_unused]] const std::string text(kTooMuch, 'x'); }

class ScratchScopeTest : public testing::Test {
 protected:
  ScratchScopeTest() { task_limits.max_memory_mb = (UsedMemoryBytes() >> 20) + kSpareMib; }
  ~ScratchScopeTest() override { task_limits = {}; }

  void SetUp() override {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    GTEST_SKIP() << "A sanitizer keeps its own `new`";
#endif
  }
};

TEST_F(ScratchScopeTest, OnlyWorkInAScopeIsRefused) {
  const absl::Status status = ScratchScope::Run(TakeTooMuch);
  EXPECT_TRUE(absl::IsResourceExhausted(status));
  EXPECT_THAT(status.message(), testing::HasSubstr("--max_memory_mb"));
  EXPECT_TRUE(CatchExceptions(TakeTooMuch).ok());
  EXPECT_TRUE(ScratchScope::Run([] {
                const ScratchScope suspended(nullptr);
                TakeTooMuch();
              }).ok());
}

TEST_F(ScratchScopeTest, SmallBlocksAddUp) {
  EXPECT_TRUE(absl::IsResourceExhausted(
      ScratchScope::Run([] { const std::list<int> nodes(kTooMuch / sizeof(int)); })));
}

TEST_F(ScratchScopeTest, SmallWorkRunsOnAFullTask) {
  task_limits.max_memory_mb = 1;
  for (int i = 0; i < 100; ++i) {
    ASSERT_TRUE(
        ScratchScope::Run([] { [[maybe_unused]] const std::string text(100'000, 'x'); }).ok());
  }
}

TEST_F(ScratchScopeTest, EveryShardIsInTheScope) {
  ThreadPool pool(8);
  std::atomic<int> granted = 0;
  const auto shard = [&](int /*index*/) {
    TakeTooMuch();
    ++granted;
  };
  EXPECT_TRUE(absl::IsResourceExhausted(ScratchScope::Run([&] {
    pool.RunShards(64, shard);
    ADD_FAILURE() << "The caller went on without its shards";
  })));
  EXPECT_EQ(granted, 0);
  EXPECT_TRUE(
      absl::IsResourceExhausted(ScratchScope::Run([&]() noexcept { pool.RunShards(64, shard); })));
}

TEST_F(ScratchScopeTest, WhereAnExceptionCannotLeaveTheWorkFailsAfterwards) {
  for (void (*allocate)(size_t) : std::initializer_list<void (*)(size_t)>{
           AllocateInDestructor, AllocateInNoexceptFunction, AllocateInInlinedNoexceptFunction,
           AllocateInSimdLoop, [](size_t bytes) noexcept { AllocateInOrdinaryFunction(bytes); }}) {
    bool went_on = false;
    const absl::Status status = ScratchScope::Run([&] {
      allocate(kTooMuch);
      went_on = true;
      AllocateInOrdinaryFunction(kTooMuch);
      ADD_FAILURE() << "The next allocation was not refused";
    });
    EXPECT_TRUE(went_on);
    EXPECT_TRUE(absl::IsResourceExhausted(status));
    EXPECT_THAT(ScratchScope::Run([&] { allocate(kTooMuch); }).message(),
                testing::HasSubstr("--max_memory_mb"));
    EXPECT_TRUE(ScratchScope::Run([&] { allocate(1000); }).ok());
  }
}

TEST_F(ScratchScopeTest, NothingIsThrownThroughACLibrary) {
  const auto compare = [](const void* /*a*/, const void* /*b*/) {
    TakeTooMuch();
    return 0;
  };
  int pair[2] = {};
  EXPECT_TRUE(ScratchScope::Run([&] { std::qsort(pair, 2, sizeof(int), compare); }).ok());
}

TEST_F(ScratchScopeTest, ASkippedCopyFailsTheScope) {
  EXPECT_FALSE(ScratchScope::MustSkip(kTooMuch));
  EXPECT_TRUE(absl::IsResourceExhausted(
      ScratchScope::Run([] { EXPECT_TRUE(ScratchScope::MustSkip(kTooMuch)); })));
}

}  // namespace
}  // namespace tensord
