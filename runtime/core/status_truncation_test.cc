#include "tensord/runtime/core/status_truncation.h"

#include <string>

#include "gtest/gtest.h"
#include "tensord/platform/status.h"

namespace tensord {
namespace {

TEST(Truncated, CutsOnlyPast3072BytesAndKeepsTheCodeAndPayloads) {
  const std::string longest(3072, 'x');
  EXPECT_EQ(Truncated(NotFound(longest)), NotFound(longest));
  EXPECT_EQ(Truncated(AsDerived(NotFound(longest, "y"))),
            AsDerived(NotFound(longest, " ... [truncated]")));
}

TEST(Truncated, CountsEscapedBytesThriceAndSplitsNoCharacter) {
  std::string euros;
  for (int i = 0; i < 1000; ++i) euros += "\xE2\x82\xAC";
  EXPECT_EQ(Truncated(Internal(euros)), Internal(euros.substr(0, 2046), " ... [truncated]"));
}

}  // namespace
}  // namespace tensord
