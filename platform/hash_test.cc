#include "tensord/platform/hash.h"

#include <string_view>

#include "gtest/gtest.h"

namespace tensord {
namespace {

// The values come from stock TensorFlow's StringToHashBucket.
TEST(HashTest, EqualsStock) {
  EXPECT_EQ(Hash64(""), 0x81769421199f9e3b);
  EXPECT_EQ(Hash64("a"), 0x29962dc026eac9fc);
  EXPECT_EQ(Hash64("seven77"), 0xf7d6c290e21faa9c);
  EXPECT_EQ(Hash64("eight888"), 0xba8938654cee2358);
  EXPECT_EQ(Hash64("N10tensorflow3VarE"), 0xf23c5122fe0979e5);
  EXPECT_EQ(Hash64(std::string_view("\xff\x80\x00\xfe", 4)), 0x5ff7f7844c9748a6);
}

TEST(HashTest, SeedAndOrderMatter) {
  EXPECT_NE(Hash64("a", 1), Hash64("a", 2));
  EXPECT_NE(Hash64Combine(1, 2), Hash64Combine(2, 1));
}

}  // namespace
}  // namespace tensord
