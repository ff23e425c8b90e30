#include <cstdlib>
#include <random>
#include <string>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/platform/task_limits.h"
#include "tensord/tests/fuzz/fuzz_target.h"

namespace tensord {
namespace {

TEST(FuzzTarget, AcceptsItsSeeds) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets variables.
  const char* const corpus = std::getenv("FUZZ_CORPUS");
  int count = 0;
  for (const std::string& seed : FuzzSeeds()) {
    EXPECT_OK(ParseFuzzInput(seed)) << "seed " << count;
    if (corpus != nullptr) WriteFuzzFile(absl::StrCat(corpus, "/seed-", count), seed);
    ++count;
  }
  EXPECT_GT(count, 0);
}

TEST(FuzzTarget, SurvivesDamagedSeedsAndStillAcceptsWholeOnes) {
  std::mt19937 random(1);
  for (const std::string& seed : FuzzSeeds()) {
    for (int round = 0; round < 200; ++round) {
      std::string input = seed;
      input[random() % input.size()] = static_cast<char>(random());
      if (round % 4 == 0) input.resize(random() % input.size());
      LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(input.data()), input.size());
    }
    task_limits = {};
    EXPECT_OK(ParseFuzzInput(seed));
  }
}

}  // namespace
}  // namespace tensord
