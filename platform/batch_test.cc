#include "tensord/platform/batch.h"

#include <string>
#include <thread>

#include "gtest/gtest.h"

namespace tensord {
namespace {

class BatchTest : public testing::Test {
 protected:
  void Write(char letter) {
    BatchScope::Defer([this, letter] { written_ += letter; });
  }

  std::string written_;
};

TEST_F(BatchTest, WritesAtOnceOutsideAScope) {
  Write('a');
  EXPECT_EQ(written_, "a");
}

TEST_F(BatchTest, OnlyTheOutermostScopeFlushes) {
  {
    const BatchScope outer;
    Write('a');
    {
      const BatchScope inner;
      Write('b');
    }
    EXPECT_EQ(written_, "");
  }
  EXPECT_EQ(written_, "ab");
}

TEST_F(BatchTest, FlushAlsoRunsWhatAWriteDefers) {
  const BatchScope scope;
  BatchScope::Defer([&] { Write('b'); });
  Write('a');
  BatchScope::Flush();
  EXPECT_EQ(written_, "ab");
}

TEST_F(BatchTest, AScopeDoesNotHoldBackOtherThreads) {
  const BatchScope scope;
  std::thread([&] { Write('a'); }).join();
  EXPECT_EQ(written_, "a");
}

}  // namespace
}  // namespace tensord
