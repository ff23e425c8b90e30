#include "tensord/lib/kernels/random/philox.h"

#include <vector>

#include "gtest/gtest.h"

namespace tensord {
namespace {

TEST(Philox, GivesThePublishedTestVectors) {
  EXPECT_EQ(Philox(0, 0).Next(), (Philox::Block{0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8}));
  EXPECT_EQ(Philox(~uint64_t{0}, absl::Uint128Max()).Next(),
            (Philox::Block{0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD}));
}

TEST(Philox, VectorsAgreeWithSingleBlocksAcrossACarry) {
  for (const uint64_t start : {uint64_t{0}, (uint64_t{1} << 32) - 21, ~uint64_t{0} - 5}) {
    for (const int64_t blocks : {0, 1, 15, 16, 17, 70}) {
      Philox philox(42, start);
      PhiloxWords one_by_one(philox);
      std::vector<uint32_t> words(blocks * Philox::kBlockWords);
      philox.Generate(blocks, words.data());
      for (const uint32_t word : words) ASSERT_EQ(word, one_by_one.Next());
      EXPECT_EQ(philox.Next()[0], one_by_one.Next());
    }
  }
}

}  // namespace
}  // namespace tensord
