#include "tensord/platform/fingerprint.h"

#include <cstdint>
#include <string>
#include <utility>

#include "gtest/gtest.h"

namespace tensord {
namespace {

// The values come from stock TensorFlow's Fingerprint op.
TEST(FingerprintTest, EqualsStockAtTheEdgesOfEachRangeOfLengths) {
  constexpr std::pair<int, uint64_t> kExpected[] = {
      {0, 0x9ae16a3b2f90404f},   {1, 0xbe6056edf5e94b54},   {3, 0x6cc1a093e8224428},
      {4, 0x05112b9e6277f665},   {7, 0x0f95c16a7544a65b},   {8, 0xdc480bbce8c737a7},
      {16, 0xfbb2740319962d9b},  {17, 0xa55b9970b7b70074},  {32, 0x0a9d86aa8d37da5c},
      {33, 0xfb43f626c43b2047},  {64, 0xe0446dd71a78f98a},  {65, 0x184a25714b2ce96b},
      {128, 0xa7b5b6228208c47b}, {129, 0xecb25d796437d25b}, {200, 0x18fba3b01506f414}};
  for (const auto& [length, fingerprint] : kExpected) {
    std::string bytes;
    for (int i = 0; i < length; ++i) bytes += static_cast<char>(i * 7);
    EXPECT_EQ(Fingerprint64(bytes), fingerprint) << length;
  }
}

TEST(FingerprintTest, TheOrderOfAPairMatters) {
  EXPECT_NE(FingerprintCat64(1, 2), FingerprintCat64(2, 1));
}

}  // namespace
}  // namespace tensord
